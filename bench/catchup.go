package main

import (
	"context"
)

// The values of on_change that the baseline has too.
const (
	modeWrite  = "write"
	modeDelete = "delete"
)

const (
	rowsPerSecond = "rows/s"
	withFilter    = "bloom: {error_rate: 0.001}"
)

var (
	bothModes     = map[string]string{modeWrite: items.cache(modeWrite), modeDelete: items.cache(modeDelete)}
	bulkUpdates   = workload{"1,000-row transactions", []table{items}, updateAll(items), bothModes}
	singleUpdates = workload{"one-row transactions", []table{items}, updateSingly, bothModes}
	hotUpdates    = workload{"hot keys", []table{items}, updateHotKeys, writing(items)}

	watchedTable    = itemLike("watched", 20, 1, idColumn)
	mostlyUnwatched = workload{"95% unwatched", []table{items, watchedTable}, updateMostlyUnwatched, writing(watchedTable)}

	autoIncrementTable = itemLike("serial", 3, 1, column{"id", "BIGINT AUTO_INCREMENT", "n"})
	randomKeyTable     = itemLike("token", 3, 1, column{"code", "VARCHAR(32)", "LEFT(SHA2(n, 256), 32)"}, idColumn)
)

// writing is the configs of a workload that is replayed only in write mode.
func writing(tables ...table) map[string]string {
	var caches string
	for _, t := range tables {
		caches += t.cache(modeWrite)
	}
	return map[string]string{modeWrite: caches}
}

// updateAll changes every row of the tables once, in bulk.
func updateAll(tables ...table) func(context.Context, *rig) (extent, error) {
	return func(ctx context.Context, r *rig) (e extent, err error) {
		for _, t := range tables {
			if err := r.mysql.updateInBulk(ctx, t, 1, r.rowsOf(t)); err != nil {
				return e, err
			}
			e.changes, e.cached = e.changes+r.rowsOf(t), append(e.cached, span{t, 1, r.rowsOf(t)})
		}
		return e, nil
	}
}

func (r *rig) allItems() span { return span{items, 1, r.rows} }

func updateSingly(ctx context.Context, r *rig) (extent, error) {
	return extent{r.rows, []span{r.allItems()}}, inParallel(ctx, ranges(1, r.rows, batchSize), func(ctx context.Context, first, last int) error {
		return r.mysql.exec(ctx, "CALL update_singly(%d, %d)", first, last)
	})
}

// updateHotKeys works in ten rounds: the first 1% of the items nine times over, then as many others once.
func updateHotKeys(ctx context.Context, r *rig) (extent, error) {
	const rounds, hotPasses = 10, 9
	hot := r.rows / 100
	for round := 1; round <= rounds; round++ {
		for range hotPasses {
			if err := r.mysql.updateInBulk(ctx, items, 1, hot); err != nil {
				return extent{}, err
			}
		}
		if err := r.mysql.updateInBulk(ctx, items, round*hot+1, (round+1)*hot); err != nil {
			return extent{}, err
		}
	}
	return extent{rounds * (hotPasses + 1) * hot, []span{{items, 1, (rounds + 1) * hot}}}, nil
}

// updateMostlyUnwatched changes 19 items, which have no cache here, for each watched row.
func updateMostlyUnwatched(ctx context.Context, r *rig) (extent, error) {
	watched, others := r.rowsOf(watchedTable), watchedTable.share-1
	for first, last := range ranges(1, watched, batchSize) {
		if err := r.mysql.updateInBulk(ctx, items, (first-1)*others+1, last*others); err != nil {
			return extent{}, err
		}
		if err := r.mysql.updateInBulk(ctx, watchedTable, first, last); err != nil {
			return extent{}, err
		}
	}
	return extent{watched * watchedTable.share, []span{{watchedTable, 1, watched}}}, nil
}

// catchUp wants cachesync to be factor times as fast as the baseline.
func catchUp(w workload, mode string, factor float64) func(context.Context, *rig) error {
	return func(ctx context.Context, r *rig) error {
		p, err := r.replayOf(ctx, w, mode)
		if err != nil {
			return err
		}
		return r.compare(ctx, rowsPerSecond, p.byBaseline(), p.byCachesync(atLeast(factor, baselineName)), p.byBareDump())
	}
}

func catchUpBulkWrite(ctx context.Context, r *rig) error {
	p, err := r.replayOf(ctx, bulkUpdates, modeWrite)
	if err != nil {
		return err
	}
	return r.compare(ctx, rowsPerSecond,
		p.byBaseline(), p.byCachesync(atLeast(2, baselineName), atLeast(0.8, redisSetName)), r.byRedisAlone(), p.byBareDump())
}

// catchUpUnwatched has no baseline, which would cache every table.
func catchUpUnwatched(ctx context.Context, r *rig) error {
	p, err := r.replayOf(ctx, mostlyUnwatched, modeWrite)
	if err != nil {
		return err
	}
	return r.compare(ctx, rowsPerSecond, p.byBareDump(), p.byCachesync(atLeast(0.8, bareDumpName)))
}

// insertsWithFilter doubles a table whose filter was built before.
func insertsWithFilter(t table) func(context.Context, *rig) error {
	double := func(ctx context.Context, r *rig) (extent, error) {
		added := span{t, r.rowsOf(t) + 1, 2 * r.rowsOf(t)}
		for first, last := range ranges(added.first, added.last, batchSize) { // in order, as an application's IDs are
			if err := r.mysql.exec(ctx, "%s", t.insertStatement(first, last)); err != nil {
				return extent{}, err
			}
		}
		return extent{added.count(), []span{added}}, nil
	}
	inserts := workload{"inserts into " + t.name, []table{t}, double, map[string]string{modeWrite: t.cache(modeWrite, withFilter)}}
	return func(ctx context.Context, r *rig) error {
		p, err := r.replayOf(ctx, inserts, modeWrite)
		if err != nil {
			return err
		}
		p.filtered = true
		return r.compare(ctx, rowsPerSecond, p.byBaseline(), p.byCachesync(atLeast(1, baselineName)))
	}
}
