package main

import (
	"context"
	"fmt"
)

// The baseline's names for on_change.
const (
	modeWrite  = "write"
	modeDelete = "delete"
)

// itemCaches gives cachesync the same work as the baseline has in each mode.
var itemCaches = map[string]string{
	modeWrite:  `- {name: item, table: item, key: "item:{id}", on_change: write, columns: "*"}`,
	modeDelete: `- {name: item, table: item, key: "item:{id}"}`,
}

// Both workloads update every item once.
var (
	bulkUpdates   = workload{"1,000-row transactions", updateInBulk, []string{itemCaches[modeWrite], itemCaches[modeDelete]}}
	singleUpdates = workload{"one-row transactions", updateSingly, bulkUpdates.configs}
)

const updateItems = "UPDATE item SET price = price + 1, version = version + 1"

func updateInBulk(ctx context.Context, r *rig) error {
	for first, last := range r.idRanges(1000) {
		if err := r.exec(ctx, updateItems+" WHERE id BETWEEN %d AND %d", first, last); err != nil {
			return err
		}
	}
	return nil
}

// updateSingly sends many statements in a round trip, and each commits by itself.
func updateSingly(ctx context.Context, r *rig) error {
	for first, last := range r.idRanges(100) {
		var statements []byte
		for id := first; id <= last; id++ {
			statements = fmt.Appendf(statements, updateItems+" WHERE id = %d;", id)
		}
		if err := r.exec(ctx, "%s", statements); err != nil {
			return err
		}
	}
	return nil
}

func catchUp(w workload, mode string) func(context.Context, *rig) error {
	return func(ctx context.Context, r *rig) error {
		b, err := r.backlogOf(ctx, w)
		if err != nil {
			return err
		}
		p := replay{rig: r, backlog: b, mode: mode, caches: itemCaches[mode], verify: r.verifyItemsCached}
		if mode == modeDelete {
			p.prepare, p.verify = r.cacheOldItems, r.verifyItemsGone
		}
		return r.compare(ctx, "rows/s", p.contenders()...)
	}
}
