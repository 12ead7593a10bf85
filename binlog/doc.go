// Package binlog turns the binary log of a MySQL or MariaDB server into
// committed changes. It knows tables, but neither caches nor Redis.
//
// A [Source] is one server: it checks the setup, and says where the log ends,
// whether a [Position] can be resumed, and when SELECT sees a commit. A
// [Stream] reads from a Position and calls a [Handler] with the [Rows] of
// watched tables, which a [Walker] decodes, and with an [Effect] for every
// change that has no row events.
//
// Whatever the package cannot interpret becomes a wider Effect or
// [ErrPositionLost]; nothing is skipped in silence. Delivery is at least once:
// a transaction that a broken connection cut short is delivered again in full.
//
// The user needs only SELECT, REPLICATION SLAVE and REPLICATION CLIENT.
package binlog
