package model

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// sign is a way to know an error: patterns for the start of its status, for its
// own fields (see ownFields), and for what those must not hold.
type sign struct{ status, says, unless string }

func (s sign) fits(status int, fields string) bool {
	return match("^("+s.status+")", strconv.Itoa(status)) != nil && match(s.says, fields) != nil &&
		(s.unless == "" || match(s.unless, fields) == nil)
}

const (
	safetyCode = `(code|type|reason)=\S*(content.?(filter|policy)|policy.?violation|cyber.?policy|safety|moderation|` +
		`data.?inspection|prohibited|guardrail|sensitive)|(new|input|output)_sensitive`
	safetyWords = `content.?(filter|moderation|(management.)?polic)|policy.?violation|usage polic|\bflagged\b|` +
		`safety (system|reason|filter|polic|check|guideline)|` +
		`(blocked|rejected|refused).{0,40}\b(safety|moderation)\b|` +
		`(inappropriate|prohibited|unsafe|sensitive|harmful).content|exists risk|violat.{0,40}(guideline|polic)`

	// A full context is something that has a size, and a word for too much of it.
	sized = `(context.?(length|window|size|limit)|(model.?s?|max\w*|available) context|token count|number of tokens|` +
		`(prompt|input|total|request|message|conversation|sequence)s?\W?[ _](tokens?|length)|` +
		`tokens in (the |your )?(request|prompt|input))`
	excess = `(exceed|overflow|too.(long|large|big|many|small)|(more|greater|longer|larger) than|must be (<|less)|` +
		`should be|\bfull\b|reached|\bover\b|\bfit\b|beyond)`
	fullContext = sized + `.{0,80}` + excess + `|` + excess + `.{0,80}` + sized +
		`|(prompt|input|context|conversation|history|request|payload|messages?)` +
		`([ _](is|was|are|size|text|body|entity))*[ _]too[ _](long|large|big)` +
		`|(prompt|input|conversation|messages) (\(.{0,30}\) )?exceed\w* (the )?(\w+ )?(max|limit|length|model)` +
		`|max(imum)? (context|prompt|model|input|sequence) (length|tokens)|context.(is )?(full|overflow|exceeded)` +
		`|exceed\w* (\S+ ){0,4}(token.limit|configured limit|context\b)|token.?limit.?exceeded` +
		`|too.many.(input.|prompt.)?tokens|reduce the length of the (messages|prompt|input)|too large for model` +
		`|(input|prompt|request)s?\W+(must have (less|fewer) than|has|contains) [\d,]+ tokens|\bn_ctx\b` +
		`|max_tokens must be at least 1|超长|上下文.{0,20}超`
)

// meanings says what an error means. The first that fits decides, and order
// matters: rate limits speak of tokens too, and a full context can come with any status.
var meanings = []struct {
	sign
	failure
}{
	{sign{says: `tool_use_failed|malformed.(function|tool).call`}, badCall},
	{sign{status: `402`}, noCredit},
	{sign{says: `credit_balance_exhausted|billing_(hard_limit|not_active)|exceeded_current_quota_error`}, noCredit},
	{sign{says: `insufficient.(quota|balance|credit|funds)|balance is too low`, unless: `#token-limit|` + hasWait},
		noCredit},
	{sign{says: safetyCode}, filtered},
	{sign{status: `200|40[03]|422|451`, says: safetyWords}, filtered},
	{sign{status: `40[13]`}, badKey},
	{sign{status: `[24]`, says: `invalid_api_key|incorrect api key|api key not valid`}, badKey},
	// Waiting cannot help a request that is larger than a whole minute's allowance.
	{sign{says: neverFits + `|request too large.*(tokens per|\btpm)|code=context_length_exceeded`}, overflow},
	{sign{status: `429`}, rateLimit},
	{sign{says: `string too long|string_above_max_length`}, failure{code: "request_too_large",
		hint: "start a run with less input, or send less of this one: agent resume RUN --context-budget TOKENS"}},
	{sign{status: `413`}, overflow},
	{sign{says: `\brate.?limit|#token-limit|insufficient_quota|throttl|tokens per (min|hour|day)`}, rateLimit},
	// A limit on the output that is set too high is not mended by a shorter input.
	{sign{status: `4`, says: `max_\w*tokens`, unless: `context|input|prompt|messages|at least 1|total`}, refused},
	{sign{says: fullContext}, overflow},
	{sign{status: `4`, says: `(supported|use|used).{0,40}v1/responses`},
		failure{code: refused.code, hint: "go on with: agent resume RUN --api responses"}},
	{sign{status: `200|408|409|5`}, serverError},
	{sign{status: `3`}, failure{code: "redirected",
		hint: "redirects are not followed; give the final address in --base-url or OPENAI_BASE_URL"}},
	{sign{status: `40[45]`}, failure{code: "not_found",
		hint: "check the model's name (-m), the wire (--api) and the base URL, which usually ends in /v1"}},
}

// Fields that classify works out, and adds to the server's own.
const (
	hasWait   = "has-wait"
	neverFits = "never-fits"
)

// quirks are changes to the request that a server has asked for by refusing one.
type quirks uint8

const (
	noStreamOptions quirks = 1 << iota
	noInclude
	noReasoning
	fillReasoning
	fillSignature
	noFormat
	bridgeRoles
)

// remedies says which change a refusal asks for. The first that fits decides.
var remedies = []struct {
	sign
	quirks
}{
	{sign{status: `4`, says: `stream_options`}, noStreamOptions},
	{sign{status: `4`, says: `missing.{0,20}thought_signature|thought_signature.{0,20}missing`}, fillSignature},
	{sign{status: `4`, says: `reasoning_content.{0,60}(passed back|missing)|missing.{0,20}reasoning_content`},
		fillReasoning},
	{sign{status: `4`, says: `param=include|encrypted content is not supported`}, noInclude},
	{sign{status: `4`, says: `(?s)encrypted.content|item.{0,20}'rs_|messages.*(reasoning|thinking|extra_content)|` +
		`reasoning_content`}, noReasoning},
	{sign{says: `response.?(format|schema|mime)|json.?(schema|mode)|text\.format|structured.output|grammar`}, noFormat},
	{sign{says: `\broles?\b|alternat|message.order|\buser\b.*\btool|\btool.*\b(user|assistant)\b`}, bridgeRoles},
}

// classify reads the server's error, from a response's status or from inside a 200.
func (r *request) classify(status int, header http.Header, body []byte) *failure {
	body = bounded(body)
	said := "the server reported an error"
	if status != http.StatusOK {
		said = fmt.Sprintf("the server answered %d", status)
	}
	fields := ownFields(body, r.texts())
	status = innerStatus(status, fields)
	wait := askedWait(header, fields)
	if wait > 0 {
		fields += hasWait + "\n"
	}
	if overAllowance(fields) {
		fields += neverFits + "\n"
	}
	said += ": " + cmp.Or(explain(string(body)), strings.ToLower(http.StatusText(status)))
	f := meaning(status, fields).saying(said)
	f.wait = wait
	if f.code == refused.code || f.code == serverError.code || status == http.StatusNotFound {
		f.quirk = r.remedy(status, fields)
	}
	return f
}

func meaning(status int, fields string) failure {
	for _, m := range meanings {
		if m.fits(status, fields) {
			return m.failure
		}
	}
	return refused
}

func (r *request) remedy(status int, fields string) quirks {
	for _, remedy := range remedies {
		if r.changedBy(remedy.quirks) && remedy.fits(status, fields) {
			return remedy.quirks
		}
	}
	return 0
}

// innerStatus is the status that an error inside a 200 stands for.
func innerStatus(status int, fields string) int {
	if status != http.StatusOK {
		return status
	}
	if m := match(`(?:code|status)=([45]\d\d)\n`, fields); m != nil {
		status, _ = strconv.Atoi(m[1])
	} else if match(`invalid_request_error|invalid_prompt`, fields) != nil {
		status = http.StatusBadRequest
	}
	return status
}

// overAllowance reports whether a limit on tokens is said to be below what this one request needs.
func overAllowance(fields string) bool {
	m := match(`(?:token|tpm).*\blimit:? (\d[\d,]*).*\brequested:? ~?(\d[\d,]*)`, fields)
	if m == nil {
		return false
	}
	limit, _ := strconv.Atoi(strings.ReplaceAll(m[1], ",", ""))
	requested, _ := strconv.Atoi(strings.ReplaceAll(m[2], ",", ""))
	return limit > 0 && requested > limit
}

// askedWait is at least a millisecond if the server named a wait, and otherwise 0.
func askedWait(header http.Header, fields string) time.Duration {
	seconds := []string{header.Get("Retry-After-Ms") + "e-3", header.Get("Retry-After")}
	if at, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		seconds = append(seconds, fmt.Sprint(max(time.Until(at).Seconds(), 0)))
	}
	if m := match(`retry.?(?:delay|after)(?:.?seconds)?(?:=|: )([\d.]+)s?\n`, fields); m != nil {
		seconds = append(seconds, m[1])
	}
	for _, text := range append(seconds, waitInWords(fields)) {
		if n, err := strconv.ParseFloat(text, 64); err == nil && n >= 0 {
			return max(time.Duration(min(n, 1e9)*float64(time.Second)), time.Millisecond)
		}
	}
	return 0
}

// waitInWords returns the seconds of "try again in 1m30s" or "wait 2 minutes", or "".
func waitInWords(fields string) string {
	const span = `(\d+(?:\.\d+)?|an? |one ) ?(ms|milli(?:sec(?:ond)?)?s?|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|` +
		`h(?:(?:ou)?rs?)?|d(?:ays?)?)`
	const lead = `(?:again|retry|wait|reset|available)\w*(?:[ (,-]+\w+){0,4}?[: (~]+`
	m := match(lead+`((?:`+span+`(?:,? and |,? )?)+)\b`, fields)
	if m == nil {
		return ""
	}
	total := 0.0
	for _, part := range regexp.MustCompile(span).FindAllStringSubmatch(m[1], -1) {
		n, err := strconv.ParseFloat(part[1], 64)
		if err != nil {
			n = 1
		}
		unit := map[byte]float64{'s': 1, 'm': 60, 'h': 3600, 'd': 86400}[part[2][0]]
		if part[2] == "ms" || strings.HasPrefix(part[2], "milli") {
			unit = 1e-3
		}
		total += n * unit
	}
	return fmt.Sprint(total)
}
