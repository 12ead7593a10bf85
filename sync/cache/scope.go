package cache

// Scope says what may have happened to a cache's rows that no row event told. Scopes combine with |.
// The values are stored in the checkpoint.
type Scope uint8

const (
	// Unvouched keys were cached before cachesync followed their table.
	Unvouched Scope = 1 << iota
	// Vanished rows were deleted, and no other row changed.
	Vanished
	// Cascaded rows were changed by a foreign key.
	Cascaded
	// Anything may have happened to any row.
	Anything
	// NewKeys may exist, which the filter lacks.
	NewKeys
)

// Has reports whether s includes any of other.
func (s Scope) Has(other Scope) bool { return s&other != 0 }
