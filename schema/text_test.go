package schema

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
)

// Plain text is skipped eight bytes at a time, so each other byte is tried at each place among it.
func TestJSONStringsReadBackWhateverByteIsWhere(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for odd := range 256 {
		for at := range 20 {
			text := make([]byte, at+1+random.IntN(20))
			for i := range text {
				text[i] = " !#[]a~\x7f"[random.IntN(8)] // the neighbours of those that need escapes
			}
			text[at] = byte(odd)
			text = append(text, "é缓😀"[:[]int{0, 2, 5, 9}[random.IntN(4)]]...)
			var got string
			quoted := AppendJSONString(nil, text)
			want := strings.ToValidUTF8(string(text), "\uFFFD")
			if err := json.Unmarshal(quoted, &got); err != nil || got != want || string(quoted) != strings.ToValidUTF8(string(quoted), "") {
				t.Fatalf("%q became %s, which reads back as %q: %v", text, quoted, got, err)
			}
		}
	}
}
