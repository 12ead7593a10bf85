package main

import "testing"

func TestVerdictsJudgeMediansAndTheHighestMemory(t *testing.T) {
	summaries := map[string]sample{
		baselineName:  summarize([]sample{{value: 120}, {value: 80}}),
		cachesyncName: summarize([]sample{{value: 900, peakRSS: 101e6}, {value: 10}, {value: 200, peakRSS: 1e6}}),
	}
	c := contender{name: cachesyncName, targets: []target{atLeast(2, baselineName), atMost(1.25, baselineName), under(200), smallMemory}}
	want := "2.00x baseline >= 2: met; 2.00x baseline <= 1.25: MISSED; under 200: MISSED; RSS <= 100 MB: MISSED"
	if got := c.verdicts(summaries); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCheckedRowsStayInTheSpanAndIncludeItsEnds(t *testing.T) {
	for _, count := range []int{1, 250, checkedInFull, checkedInFull + 1, 10_000_000} {
		s, seen := span{items, 500, 499 + count}, map[int]bool{}
		for first, last := range s.checked() {
			if first < s.first || last > s.last {
				t.Fatalf("%d to %d is outside %d to %d", first, last, s.first, s.last)
			}
			for id := first; id <= last; id++ {
				seen[id] = true
			}
		}
		if !seen[s.first] || !seen[s.last] || (count <= checkedInFull && len(seen) != count) {
			t.Errorf("of %d rows, %d are checked; first: %t, last: %t", count, len(seen), seen[s.first], seen[s.last])
		}
	}
}

func TestOnlyTheWholeCurrentRowCountsAsCached(t *testing.T) {
	row := []string{"7", "1", "abc"}
	for _, test := range []struct {
		name, writer string
		fields       map[string]string
		want         bool
	}{
		{"right", cachesyncName, map[string]string{"id": "7", "version": "1", "body": "abc"}, true},
		{"stale", cachesyncName, map[string]string{"id": "7", "version": "0", "body": "abc"}, false},
		{"missing", cachesyncName, nil, false},
		{"extra field", cachesyncName, map[string]string{"id": "7", "version": "1", "body": "abc", "more": ""}, false},
		{"base64 from cachesync", cachesyncName, map[string]string{"id": "7", "version": "1", "body": "YWJj"}, false},
		{"base64 from the baseline", baselineName, map[string]string{"id": "7", "version": "1", "body": "YWJj"}, true},
	} {
		if got := largeTextTable.holds(test.fields, row, test.writer); got != test.want {
			t.Errorf("%s: got %t", test.name, got)
		}
	}
}
