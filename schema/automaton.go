package schema

import (
	"cmp"
	"slices"
	"strings"
)

// piece is a deterministic automaton for one stretch of a key. It starts in
// state 0. A key is a sequence of pieces.
type piece interface {
	// step returns the state after one more byte, or dead.
	step(state int, b byte) int
	accepts(state int) bool
}

const dead = -1

// literal accepts itself.
type literal string

func (l literal) step(state int, b byte) int {
	if state < len(l) && l[state] == b {
		return state + 1
	}
	return dead
}

func (l literal) accepts(state int) bool { return state == len(l) }

type byteSet [256]bool

func bytesIn(members string) *byteSet {
	var set byteSet
	for i := range len(members) {
		set[members[i]] = true
	}
	return &set
}

func bytesNotIn(others string) *byteSet {
	set := bytesIn(others)
	for b := range set {
		set[b] = !set[b]
	}
	return set
}

var (
	decimalDigits = bytesIn("0123456789")
	hexDigits     = bytesIn("0123456789abcdef")
	optionalMinus = run{bytesIn("-"), 0, 1}
)

// run accepts from least to most bytes of a set.
type run struct {
	set         *byteSet
	least, most int
}

func exactly(n int, set *byteSet) run { return run{set, n, n} }

func (r run) step(state int, b byte) int {
	if state < r.most && r.set[b] {
		return state + 1
	}
	return dead
}

func (r run) accepts(state int) bool { return state >= r.least }

// repeat accepts any number of groups, each of width bytes of a set.
type repeat struct {
	set   *byteSet
	width int
}

func (r repeat) step(state int, b byte) int {
	if r.set[b] {
		return (state + 1) % r.width
	}
	return dead
}

func (repeat) accepts(state int) bool { return state == 0 }

// number accepts the integers from -below to above, without leading zeros.
// Both are digits; an empty below means that there is no sign.
type number struct{ below, above string }

// A number's state is its count of digits times oneDigit, plus these flags.
const (
	negative  = 1 << iota
	underEdge // the digits so far are less than as many of the bound's
	overEdge  // or greater
	loneZero
	oneDigit
)

func (n number) step(state int, b byte) int {
	if state == 0 && b == '-' && n.below != "" {
		return negative
	}
	bound, count := n.above, state/oneDigit
	if state&negative != 0 {
		bound = n.below
	}
	switch {
	case !decimalDigits[b] || state&loneZero != 0 || count == len(bound) || (state == negative && b == '0'):
		return dead
	case state == 0 && b == '0':
		return oneDigit | loneZero
	case state&(underEdge|overEdge) != 0:
	case b < bound[count]:
		state |= underEdge
	case b > bound[count]:
		state |= overEdge
	}
	if count+1 == len(bound) && state&overEdge != 0 {
		return dead
	}
	return state + oneDigit
}

func (number) accepts(state int) bool { return state >= oneDigit }

// words accepts a fixed set of strings. It is a trie whose nodes are the states.
type words struct {
	next map[wordEdge]int
	ends map[int]bool
}

type wordEdge struct {
	state int
	b     byte
}

func newWords(list []string) words {
	w := words{map[wordEdge]int{}, map[int]bool{}}
	for _, word := range list {
		state := 0
		for i := range len(word) {
			edge := wordEdge{state, word[i]}
			if w.next[edge] == 0 {
				w.next[edge] = len(w.next) + 1
			}
			state = w.next[edge]
		}
		w.ends[state] = true
	}
	return w
}

func (w words) step(state int, b byte) int { return cmp.Or(w.next[wordEdge{state, b}], dead) }

func (w words) accepts(state int) bool { return w.ends[state] }

// sequence accepts what its pieces accept, one after the other.
type sequence []piece

// split reports whether the pieces from the given one on accept key[from:], and
// records in starts where each begins. It backtracks, yet takes linear time on
// an unambiguous sequence, where no two attempts reach one state at one byte.
func (s sequence) split(key string, index, from int, starts []int) bool {
	starts[index] = from
	if index == len(s) {
		return from == len(key)
	}
	for state := 0; state != dead; from++ {
		if s[index].accepts(state) && s.split(key, index+1, from, starts) {
			return true
		}
		if from == len(key) {
			break
		}
		state = s[index].step(state, key[from])
	}
	return false
}

// place is a state of one piece of a sequence.
type place struct{ piece, state int }

// advance returns every place that one more byte can lead to.
func (s sequence) advance(from place, b byte) (to []place) {
	for ; from.piece < len(s); from = (place{from.piece + 1, 0}) {
		if state := s[from.piece].step(from.state, b); state != dead {
			to = append(to, place{from.piece, state})
		}
		if !s[from.piece].accepts(from.state) {
			break
		}
	}
	return to
}

func (s sequence) canEnd(at place) bool {
	return s[at.piece].accepts(at.state) && !slices.ContainsFunc(s[at.piece+1:], func(p piece) bool { return !p.accepts(0) })
}

// searchOrder lists all bytes, those first that make a readable example.
var searchOrder = func() []byte {
	const readable = "1234567890abcdefghijklmnopqrstuvwxyz"
	order := []byte(readable)
	for i := range 256 {
		if b := byte(i + '!'); strings.IndexByte(readable, b) < 0 {
			order = append(order, b)
		}
	}
	return order
}()

// commonKey searches the product of two sequences for a shortest key that both
// accept. With apart, the two must give some byte of it to different pieces,
// which for one sequence and itself means that the key can be read in two ways.
func commonKey(a, b sequence, apart bool) (string, bool) {
	type pair struct {
		a, b   place
		parted bool
	}
	type path struct {
		pair
		key string
	}
	seen := map[pair]bool{}
	for queue := []path{{}}; len(queue) > 0; queue = queue[1:] {
		at := queue[0]
		if at.parted == apart && a.canEnd(at.a) && b.canEnd(at.b) {
			return at.key, true
		}
		for _, c := range searchOrder {
			for _, inA := range a.advance(at.a, c) {
				for _, inB := range b.advance(at.b, c) {
					if next := (pair{inA, inB, at.parted || apart && inA.piece != inB.piece}); !seen[next] {
						seen[next] = true
						queue = append(queue, path{next, at.key + string([]byte{c})})
					}
				}
			}
		}
	}
	return "", false
}
