package tools

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func mustCompile(t testing.TB, text string) *Schema {
	t.Helper()
	schema, err := CompileSchema([]byte(text))
	if err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return schema
}

func withA(schema string) string { return `{"type":"object","properties":{"a":` + schema + `}}` }

func TestARefusalNamesTheArgumentAndTheRule(t *testing.T) {
	const (
		cat = `{"properties":{"is":{"const":"cat"}},"required":["lives"]}`
		dog = `{"properties":{"is":{"const":"dog"}}}`
	)
	for _, c := range [][4]string{
		{`{"type":"integer","maximum":4999}`, `4999.0`, `9000`, "a must be at most 4999"},
		{`{"type":"integer"}`, `1e2`, `2.5`, "a must be an integer, not a fraction"},
		{`{"type":"string"}`, `""`, `2.5`, "a must be a string, not a number"},
		{`{"minimum":0,"exclusiveMinimum":true}`, `1e-400`, `0`, "a must be more than 0"},
		{`{"maximum":-1,"exclusiveMaximum":false}`, `-1`, `-0.99`, "a must be at most -1"},
		{`{"exclusiveMaximum":0.3}`, `0.29999999999999999999`, `0.30`, "a must be less than 0.3"},
		{`{"multipleOf":0.25}`, `1e300`, `0.3`, "a must be a multiple of 0.25"},
		{`{"enum":["x",{"b":1,"c":2}]}`, `{"c":2.0,"b":1}`, `"y"`, `a must be one of "x", {"b":1,"c":2}`},
		{`{"maxLength":1}`, `"\ud83d\ude00"`, `"ab"`, "a must have at most 1 character"},
		{`{"pattern":"^(?!\\.)[a-z.]+$"}`, `"a.b"`, `".a"`, `a must match the pattern ^(?!\.)[a-z.]+$`},
		{`{"pattern":"^(?=a)\\w+$"}`, `"ab"`, `"ab\n"`, `a must match the pattern ^(?=a)\w+$`},
		{`{"format":"email","minLength":2}`, `"no"`, `"@"`, "a must have at least 2 characters"},
		{`{"uniqueItems":true}`, `[1,"1"]`, `[1,1.0]`, "a must not have the same item twice"},
		{`{"items":{"required":["b","c d"]}}`, `[]`, `[1,{}]`, `a[1].b is required; also missing: "c d"`},
		{`{"properties":{"b":{}},"additionalProperties":false}`, `{}`, `{"c":1}`, "a.c is not allowed; the keys are b"},
		{`{"allOf":[` + dog + `],"unevaluatedProperties":false}`, `{"is":"dog"}`, `{"c":1}`, "a.c is not allowed"},
		{`{"dependentRequired":{"b":["c"]}}`, `{"c":1}`, `{"b":1}`, "a.c is required"},
		{`{"anyOf":[{"type":"string"},{"type":"null"}]}`, `null`, `[]`, "a must be a string or null, not an array"},
		{`{"anyOf":[{"type":"number","minimum":1},{"type":"null"}]}`, `1`, `0`, "a must be at least 1"},
		{`{"oneOf":[` + cat + `,` + dog + `]}`, `{"is":"dog"}`, `{"is":"cat"}`,
			`a fits none of its forms: lives is required; or is must be "dog"`},
	} {
		schema := mustCompile(t, withA(c[0]))
		good, bad := schema.Check([]byte(`{"a":`+c[1]+`}`)), schema.Check([]byte(` { "a" : `+c[2]+" }\n"))
		if good != nil || fmt.Sprint(bad) != c[3] {
			t.Errorf("%s: %s gave %v, and %s gave %v", c[0], c[1], good, c[2], bad)
		}
	}
}

func TestASchemaThatLoopsDoesNotLoad(t *testing.T) {
	for _, text := range []string{
		`{"$anchor":"a","allOf":[{"$ref":"#a"}]}`,
		`{"$id":"urn:x:a","not":{"$ref":"urn:x:a"}}`,
		`{"$defs":{"a":{"$id":"a.json","$ref":"b.json"},"b":{"$id":"b.json","if":{"$ref":"a.json"}}}}`,
		`{"$defs":{"a/b c":{"$ref":"#/$defs/a~1b%20c"}}}`,
		`{"definitions":{"a":{"$id":"#a","anyOf":[{"$ref":"#a"}]}}}`,
		`{"dependentSchemas":{"a":{"$ref":"#"}}}`,
		`{"$dynamicAnchor":"a","$ref":"b","$defs":{"b":{"$id":"b","$dynamicRef":"#a",
			"$defs":{"c":{"$dynamicAnchor":"a"}}}}}`,
	} {
		if _, err := CompileSchema([]byte(text)); err == nil || !strings.Contains(err.Error(), "leads back") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestOddSchemasOfFormat1KeepTheirMeaning(t *testing.T) {
	for _, c := range [][3]string{
		{`{"maxlength":1,"minimum":null,"enum":null,"type":"","$ref":"","$schema":"any"}`, `"a"`, `"ab"`},
		{`{"pattern":"(?i)^(?P<x>[[:alpha:]])\\z"}`, `"A"`, `"1"`},
		{`{"$schema":"draft-07","$ref":"#/definitions/a","type":"null","definitions":{"a":{"maximum":1}}}`, `1`, `2`},
		{`{"unevaluatedItems":{"type":"str"}}`, `[]`, `["a"]`},
		{`{"multipleOf":0}`, `"a"`, `1`},
	} {
		schema := mustCompile(t, c[0])
		if good, bad := schema.Check([]byte(c[1])), schema.Check([]byte(c[2])); good != nil || bad == nil {
			t.Errorf("%s: %s gave %v, and %s gave %v", c[0], c[1], good, c[2], bad)
		}
	}
}

func TestATreeOfChoicesIsCheckedAndMended(t *testing.T) {
	var forms []string
	for _, op := range []string{"and", "or", "not"} {
		forms = append(forms, `{"properties":{"of":{"$ref":"#"},"n":{"type":"integer"},"op":{"const":"`+op+`"}}}`)
	}
	schema := mustCompile(t, `{"anyOf":[`+strings.Join(forms, ",")+`]}`)
	tree := func(leaf string) []byte {
		return []byte(strings.Repeat(`{"of":`, 60) + leaf + strings.Repeat(`,"op":"not"}`, 60))
	}
	if err := schema.Check(tree(`{"n":1}`)); err != nil {
		t.Error(err)
	}
	err := schema.Check(tree(`{"n":"1"}`))
	if !strings.HasSuffix(fmt.Sprint(err), ".n must be an integer, not a string") {
		t.Error(err)
	}
	if got := schema.Plain(tree(`{"n":"1"}`)); string(got) != string(tree(`{"n":1}`)) {
		t.Errorf("got %s", got)
	}
}

func TestACheckThatDoesNotFinishRefuses(t *testing.T) {
	backtracks := mustCompile(t, `{"not":{"pattern":"^(?=a)(a+)+$"}}`)
	err := backtracks.Check([]byte(`"` + strings.Repeat("a", 80) + `b"`))
	if !strings.Contains(fmt.Sprint(err), "did not finish") {
		t.Error(err)
	}
	// These are shorter than the work between two looks at the clock, so only their own work can end them.
	for text, value := range map[string]string{
		`{"pattern":"b"}`:      `"` + strings.Repeat("a", workPerLook/2) + `"`,
		`{"items":true}`:       "[" + strings.Repeat("1,", workPerLook/4) + "1]",
		`{"uniqueItems":true}`: strings.ReplaceAll(fmt.Sprint(ascending(workPerLook/16)), " ", ","),
	} {
		c := mustCompile(t, text).checker(jsonText(value))
		c.deadline = time.Time{}
		if c.apply(c.root, jsonText(value)); !c.gaveUp {
			t.Errorf("%s went on past its deadline", text)
		}
	}
}

func ascending(n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, i)
	}
	return numbers
}

func TestPlain(t *testing.T) {
	const (
		integer = `{"type":"integer"}`
		line    = `{"type":"object","properties":{"n":` + integer + `,"m":` + integer + `},"required":["m"]}`
		same    = ""
	)
	for _, c := range [][3]string{
		{integer, `"12345678901234567890"`, `12345678901234567890`},
		{integer, `"2.5"`, same},
		{integer, `"007"`, same},
		{integer, `""`, same},
		{`{"type":"number"}`, `"1.50"`, `1.50`},
		{`{"type":"boolean"}`, `"false"`, `false`},
		{`{"type":"boolean"}`, `"1"`, same},
		{`{"enum":[1,2]}`, `"2"`, `2`},
		{`{"type":"string"}`, `2`, same},
		{`{}`, `"2"`, same},
		{`{"type":["integer","null"]}`, `"null"`, same},
		{`{"type":["integer","null"]}`, `null`, same},
		{`{"anyOf":[{"type":"string","pattern":"x"},` + integer + `]}`, `"2"`, same},
		{`{"anyOf":[` + integer + `,{"type":"null"}]}`, `"2"`, `2`},
		{`{"allOf":[{"minimum":5},` + integer + `]}`, `"2"`, `2`},
		{`{"type":"array","items":` + line + `}`, `"[{\"z\": \"<\", \"n\": null, \"m\": \"1\"}]"`, `[{"z":"<","m":1}]`},
		{line, `{"m":null,"other":null}`, same},
		{line, `"{\"m\":1,\"m\":2}"`, same},
		{line, `{"n":null,"n":1,"m":1}`, same},
		{`{"$ref":"#"}`, `{"a":{"a":null}}`, `{"a":{}}`},
		{`{"prefixItems":[{}],"items":` + integer + `}`, `["1","2"]`, `["1",2]`},
		{`{"additionalProperties":` + integer + `}`, `{"k":"1"}`, `{"k":1}`},
		{`{"anyOf":[` + line + `,{"type":"null"}]}`, `{"n":"1","m":"{{step1.id}}"}`, `{"n":1,"m":"{{step1.id}}"}`},
		{`{"anyOf":[` + line + `,{"type":"object"}]}`, `{"m":"1"}`, same},
		{`{"oneOf":[{"required":["x"],"properties":{"m":{"type":"string"}}},` + line + `]}`, `{"m":"1"}`, `{"m":1}`},
		{`{"anyOf":[{"properties":{"x":` + integer + `}},` + line + `]}`, `{"x":"1","m":"1"}`, same},
		{`{"if":{"required":["x"]},"then":` + line + `}`, `{"x":0,"m":"1"}`, `{"x":0,"m":1}`},
	} {
		given, want := `{"z": 1.0, "a": `+c[1]+`}`, `{"z":1.0,"a":`+c[2]+`}`
		if c[2] == same {
			want = given
		}
		if got := mustCompile(t, withA(c[0])).Plain([]byte(given)); string(got) != want {
			t.Errorf("%s: %s became %s, want %s", c[0], given, got, want)
		}
	}
	for _, broken := range []string{"", `{"a":`, "\xff"} {
		if got := mustCompile(t, withA(integer)).Plain([]byte(broken)); string(got) != broken {
			t.Errorf("%q became %q", broken, got)
		}
	}
}

func TestCheckExcept(t *testing.T) {
	const closed = `{"properties":{"id":{"type":"integer"},"n":{"maximum":1}},"required":["id"],` +
		`"additionalProperties":false}`
	for _, c := range [][4]string{
		{closed, `{"id":"{{step1.id}}"}`, "id", "<nil>"},
		{closed, `{}`, "id", "<nil>"},
		{closed, `{"id":"{{step1.id}}","n":2}`, "id", "n must be at most 1"},
		{closed, `{"id":1,"x":"{{step1.id}}"}`, "x", "x is not allowed; the keys are id, n"},
		{`{"oneOf":[` + withA(`{"type":"string"}`) + `,` + withA(`{"type":"null"}`) + `]}`, `{"a":1}`, "a", "<nil>"},
		{`{"not":` + withA(`{"const":1}`) + `}`, `{"a":1}`, "a", "<nil>"},
		{`{"if":` + withA(`{"const":1}`) + `,"then":{"required":["b"]}}`, `{"a":1}`, "a", "<nil>"},
		{`{"if":{"required":["a"]},"then":{"required":["b"]}}`, `{"a":1}`, "a", "b is required"},
	} {
		if err := mustCompile(t, c[0]).CheckExcept([]byte(c[1]), []string{c[2]}); fmt.Sprint(err) != c[3] {
			t.Errorf("%s with %s: %v", c[0], c[1], err)
		}
	}
}

func FuzzSchema(f *testing.F) {
	f.Add(withA(`{"anyOf":[{"type":"array","items":{"$ref":"#"}},{"enum":[1,null]}]}`), `{"a":"[{\"a\":\"1\"}]"}`)
	f.Add(`{"multipleOf":0.1,"minimum":-1e3,"pattern":"(?=a)","uniqueItems":true}`, `[1.0e1,"a",{}]`)
	f.Fuzz(func(t *testing.T, text, value string) {
		schema, err := CompileSchema([]byte(text))
		if err != nil {
			return
		}
		if plain := schema.Plain([]byte(value)); schema.Check([]byte(value)) == nil && string(plain) != value {
			t.Errorf("the valid %s became %s", value, plain)
		}
	})
}

func BenchmarkCheck8MiBOfNumbers(b *testing.B) {
	schema := mustCompile(b, withA(`{"type":"array","items":{"type":"number","minimum":0,"multipleOf":0.5}}`))
	arguments := []byte(`{"a":[` + strings.Repeat("1,", 4<<20) + `1]}`)
	for b.Loop() {
		if err := schema.Check(arguments); err != nil {
			b.Fatal(err)
		}
	}
}
