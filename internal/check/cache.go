package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cachesync/cachesync/schema"
	"github.com/cachesync/cachesync/sync/cache"
)

// checkBroken reports what a cache's first problem hides.
func (c *checker) checkBroken(survey *cache.Survey, bound *cache.Bound) {
	if !slices.Contains(c.Messages(Error), bound.Problem.Error()) {
		// Preflight lets a cache that ran before go on, by deleting
		c.addf(Warning, "%w; until then the cache only deletes", bound.Problem)
		return
	}
	for name, table := range survey.Tables {
		if !survey.Feeds(name, bound.Config) {
			continue
		}
		if _, err := bound.Spec.BindValues(table); err != nil {
			c.add(Error, bound.Errorf("columns", "%w", err))
		}
	}
	if bound.WritesValues() && !bound.Unique() && bound.Mappings[0].ValueErr != nil {
		c.add(Error, bound.Errorf("key", "%q is not unique per row: add a unique index on its columns, or use on_change: delete without warmup", bound.Spec.Key))
	}
}

func (c *checker) checkCache(ctx context.Context, bound *cache.Bound) {
	if len(bound.Mappings) == 0 {
		return
	}
	if bound.SharesPrefix() {
		c.add(Warning, bound.Errorf("key", "%q has free text, so it can match others' keys, and a sweep leaves those without a row alone: "+
			"add owns_prefix: true if every such key is this cache's, or list the others under exclude", bound.Spec.Key))
	}
	c.checkSecrets(bound)
	c.checkIndex(ctx, bound, bound.Mappings[0])
}

func (c *checker) checkSecrets(bound *cache.Bound) {
	var secrets []string
	for _, index := range bound.Mappings[0].ValueColumns {
		if column := &bound.Mappings[0].Table.Columns[index]; column.LooksSecret() {
			secrets = append(secrets, column.Name)
		}
	}
	if len(secrets) > 0 && bound.WritesValues() {
		c.add(Warning, bound.Errorf("columns", "it would copy what looks secret to Redis (%s): list only the columns that readers need", strings.Join(secrets, ", ")))
	}
}

// checkCascades makes one finding of all, since some schemas cascade nearly everywhere.
func (c *checker) checkCascades(survey *cache.Survey) {
	parents := make([][]string, len(survey.Caches))
	for parent, cascades := range survey.Cascades {
		for _, cascade := range cascades {
			change := "key changes"
			if cascade.OnDelete != 0 {
				change = "deletes"
			}
			if cascade.OnDelete != 0 && cascade.OnUpdate != 0 {
				change = "deletes and key changes"
			}
			parents[cascade.Cache] = append(parents[cascade.Cache], change+" in "+parent.String())
		}
	}
	var lines string
	for index, causes := range parents {
		if slices.Sort(causes); len(causes) > 0 {
			lines += fmt.Sprintf("\ncache %q: %s", survey.Caches[index].Name, strings.Join(causes, ", "))
		}
	}
	if lines != "" {
		c.addf(Warning, "foreign keys cascade without row events, so each of these changes sweeps a cache: "+
			"where one is frequent, make the foreign key RESTRICT and have the application change the child rows%s", lines)
	}
}

// checkIndex warns if reading rows by their keys, as sweeps and repairs do, scans the table.
func (c *checker) checkIndex(ctx context.Context, bound *cache.Bound, mapping *schema.Mapping) {
	table, indexable := mapping.Table, mapping.IndexableColumns()
	if len(mapping.KeyColumns) == 0 {
		return
	}
	if len(indexable) == 0 {
		column := table.Columns[mapping.KeyColumns[0]]
		c.add(Warning, bound.Errorf("key", "the collation of %s (%s) tells letter case apart, so under |lower each lookup scans %s: "+
			"write {%[1]s|exact}, or give the column a collation that ignores case", column.Name, column.Collation, table.Name))
		return
	}
	leading, err := pairs(ctx, c.mysql.DB, `SELECT INDEX_NAME, COLUMN_NAME FROM information_schema.STATISTICS
		WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND SEQ_IN_INDEX = 1 AND COLUMN_NAME IS NOT NULL AND INDEX_TYPE <> 'FULLTEXT'`, table.Name.Schema, table.Name.Name)
	if err != nil {
		c.add(Warning, bound.Errorf("table", "cannot read its indexes: %w; run the check again", err))
		return
	}
	for _, name := range leading {
		if slices.Contains(indexable, table.ColumnIndex(name)) {
			return
		}
	}
	c.add(Warning, bound.Errorf("key", "no index starts with a column of its key, so each lookup in a sweep or audit scans the table: run ALTER TABLE %s ADD INDEX (%s)",
		table.Name.Quoted(), table.Columns[indexable[0]].Quoted()))
}
