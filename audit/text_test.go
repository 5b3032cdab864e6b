package audit

import "testing"

func TestEscape(t *testing.T) {
	for _, text := range []string{
		"西安\tcafé\n", "\u2764\ufe0f 1\ufe0f\u20e3", "👩🏽\u200d💻 \U0001f3f3\ufe0f\u200d🌈", "می\u200cخواهم", "## [a]",
	} {
		if got := Escape(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
	for text, want := range map[string]string{
		"a\r\x1b\u202e":           `a\r\x1b\u202e`,
		"a\u3164\u2800\u034f":     `a\u3164\u2800\u034f`,
		"a\ufe0f1\ufe0f\u200db":   `a\ufe0f1\ufe0f\u200db`,
		"😀\ufe0f\ufe0f\U000e0100": "😀\ufe0f" + `\ufe0f\U000e0100`,
		"😀\u200drm":               `😀\u200drm`,
		"##[error] ##vso[task]":   `##\[error] ##vso\[task]`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}
