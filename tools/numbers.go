package tools

import (
	"cmp"
	"math"
	"strconv"
	"strings"
)

// decimal is sign × digits × 10^exponent, with no zero at either end of digits.
// A tool gets the digits that the model wrote, so those are what is checked: a
// float would round a long id, and a big.Rat would spell out 1e-999999999.
type decimal struct {
	sign     int
	digits   string
	exponent int64
}

func decimalOf(number jsonText) decimal {
	d, text := decimal{sign: 1}, string(number)
	if text[0] == '-' {
		d.sign, text = -1, text[1:]
	}
	if e := indexOfExponent(text); e >= 0 {
		d.exponent, _ = strconv.ParseInt(text[e+1:], 10, 48) // the nearest, if it is out of range
		text = text[:e]
	}
	if integer, fraction, ok := strings.Cut(text, "."); ok {
		text = integer + fraction
		d.exponent -= int64(len(fraction))
	}
	significant := strings.TrimRight(text, "0")
	if significant == "" {
		return decimal{}
	}
	d.exponent += int64(len(text) - len(significant))
	d.digits = strings.TrimLeft(significant, "0")
	return d
}

// indexOfExponent is strings.IndexAny, which is slow on millions of short numbers.
func indexOfExponent(number string) int {
	for i := range len(number) {
		if number[i] == 'e' || number[i] == 'E' {
			return i
		}
	}
	return -1
}

func (d decimal) String() string {
	if d.sign < 0 {
		d.digits = "-" + d.digits
	}
	return d.digits + "e" + strconv.FormatInt(d.exponent, 10)
}

func (d decimal) whole() bool { return d.exponent >= 0 }

func (d decimal) compare(other decimal) int {
	if d.sign != other.sign {
		return cmp.Compare(d.sign, other.sign)
	}
	magnitude := cmp.Compare(int64(len(d.digits))+d.exponent, int64(len(other.digits))+other.exponent)
	return d.sign * cmp.Or(magnitude, strings.Compare(d.digits, other.digits))
}

// multiplesOf returns a test that 19.99 passes for the step 0.01. Only the step
// is rounded, to the 17 digits of a float.
func multiplesOf(number jsonText) func(decimal) bool {
	rounded, _ := strconv.ParseFloat(string(number), 64)
	step := decimalOf(jsonText(strconv.FormatFloat(min(math.Abs(rounded), math.MaxFloat64), 'e', -1, 64)))
	divisor, _ := strconv.ParseUint(step.digits, 10, 64)
	return func(d decimal) bool {
		if d.sign == 0 || divisor == 0 || d.exponent < step.exponent {
			return d.sign == 0
		}
		var rest uint64
		for _, digit := range []byte(d.digits) {
			rest = (rest*10 + uint64(digit-'0')) % divisor
		}
		// The divisor has under 64 factors of 2 or 5, so more zeros change nothing.
		for range min(d.exponent-step.exponent, 64) {
			rest = rest * 10 % divisor
		}
		return rest == 0
	}
}

// outOfRange returns the first number in v that most programs would read as infinite.
func outOfRange(v jsonText) jsonText {
	for i := 0; i < len(v); {
		if isSeparator(v[i]) {
			i++
			continue
		}
		token := v[i:v.endOfToken(i)]
		i += len(token)
		isNumber := token[0] == '-' || '0' <= token[0] && token[0] <= '9'
		if !isNumber || len(token) < len("1e309") {
			continue
		}
		if _, err := strconv.ParseFloat(string(token), 64); err != nil {
			return token
		}
	}
	return ""
}
