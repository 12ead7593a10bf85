package bloomstore

// loaderBatch is how many members a Loader holds back.
const loaderBatch = 128

// Loader adds the members of a scan to a filter in batches, whose cache misses overlap.
// It is for one goroutine.
type Loader struct {
	filter   *Filter
	segments []int    // of each member
	offsets  []uint64 // of all, one after the other
}

// NewLoader returns a loader of the filter.
func (f *Filter) NewLoader() *Loader { return &Loader{filter: f} }

// Add makes member pass by the next Flush.
func (l *Loader) Add(member []byte) {
	var segment int
	segment, l.offsets = l.filter.Locate(l.offsets, member)
	if l.segments = append(l.segments, segment); len(l.segments) == loaderBatch {
		l.Flush()
	}
}

// Flush adds the members that were held back.
func (l *Loader) Flush() {
	l.filter.mu.Lock()
	defer l.filter.mu.Unlock()
	for i, segment := range l.segments {
		l.filter.set(segment, l.offsets[i*l.filter.Hashes:][:l.filter.Hashes])
	}
	l.segments, l.offsets = l.segments[:0], l.offsets[:0]
}
