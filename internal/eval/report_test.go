package eval

import (
	"encoding/xml"
	"testing"
)

func TestLatencyLeavesOutWhatCouldNotRun(t *testing.T) {
	scores := []Score{{Name: "could not run"}}
	for ms := int64(40); ms > 0; ms-- {
		scores = append(scores, Score{RunID: "r", Passed: true, LatencyMS: 10 * ms})
	}
	if got := Sum(scores); got.MeanMS != 205 || got.P95MS != 380 || got.Passed != 40 || got.Failed != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestJUnitKeepsTextAsText(t *testing.T) {
	report := NewReport([]Score{
		{Name: "西安 \"<&>", Repeat: 1, Passed: true},
		{Name: "西安 \"<&>", Repeat: 2, Failures: []string{"]]></failure>\x00\x1b", "second"}},
	}, nil)
	var got struct {
		Cases []struct {
			Name    string `xml:"name,attr"`
			Failure string `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	if err := xml.Unmarshal(report.JUnit("cases.yaml"), &got); err != nil {
		t.Fatal(err)
	}
	if len(got.Cases) != 2 || got.Cases[1].Name != "西安 \"<&> #2" ||
		got.Cases[1].Failure != "]]></failure>\\x00\\x1b\nsecond" {
		t.Errorf("got %+v", got)
	}
}
