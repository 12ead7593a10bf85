package cache

import (
	"slices"

	"github.com/cachesync/cachesync/schema"
)

// Cascade is how changes to a parent table reach one cache through foreign keys, at any depth.
type Cascade struct {
	Cache    int // index in Survey.Caches
	OnDelete Scope
	OnUpdate Scope // when any of Columns changes
	Columns  []int
}

// rowDeleted stands in for a column in a cause.
const rowDeleted = -1

// cause is a change to one column of a table's row, or that row's deletion.
type cause struct {
	table  schema.TableName
	column int
}

// traceCascades works back from what a change means in the cache's own tables to what it
// means in their parents, until nothing new turns up, which also settles cycles.
func (s *Survey) traceCascades(index int, bound *Bound, family map[schema.TableName]*schema.Table) {
	direct, cascaded := s.directScopes(bound), map[cause]Scope{}
	for grew := true; grew; {
		grew = false
		for name, child := range family {
			for _, key := range child.Cascades {
				for from, to := range s.links(name, key, family) {
					for _, effect := range to {
						if scope := cascaded[from] | direct[effect] | cascaded[effect]; scope != cascaded[from] {
							cascaded[from], grew = scope, true
						}
					}
				}
			}
		}
	}

	byParent := map[schema.TableName]Cascade{}
	for from, scope := range cascaded {
		cascade := byParent[from.table]
		cascade.Cache = index
		if from.column == rowDeleted {
			cascade.OnDelete = scope
		} else {
			cascade.OnUpdate |= scope
			cascade.Columns = append(cascade.Columns, from.column)
		}
		byParent[from.table] = cascade
	}
	for parent, cascade := range byParent {
		s.Cascades[parent] = append(s.Cascades[parent], cascade)
	}
}

func (s *Survey) directScopes(bound *Bound) map[cause]Scope {
	scopes := map[cause]Scope{}
	for _, mapping := range bound.Mappings {
		name := s.Canonical(mapping.Table.Name)
		scopes[cause{name, rowDeleted}] = Vanished
		for column := range mapping.Table.Columns {
			scopes[cause{name, column}] = Cascaded
		}
		for _, column := range slices.Concat(mapping.KeyColumns, ScanOrder(mapping)) {
			scopes[cause{name, column}] |= NewKeys
		}
		if column := mapping.Table.ColumnIndex(bound.Spec.SoftDelete); column >= 0 {
			scopes[cause{name, column}] |= NewKeys
		}
	}
	return scopes
}

// links returns what each change in a foreign key's parent does in its child.
func (s *Survey) links(child schema.TableName, key schema.ForeignKey, family map[schema.TableName]*schema.Table) map[cause][]cause {
	parent := s.Canonical(key.Parent)
	if family[parent] == nil {
		return nil
	}
	var rewritten []cause
	for _, column := range key.Columns {
		rewritten = append(rewritten, cause{child, family[child].ColumnIndex(column)})
	}
	links := map[cause][]cause{}
	switch key.OnDelete {
	case schema.Cascade:
		links[cause{parent, rowDeleted}] = []cause{{child, rowDeleted}}
	case schema.SetNull:
		links[cause{parent, rowDeleted}] = rewritten
	}
	if key.OnUpdate != schema.NoAction {
		for _, column := range key.ParentColumns {
			if index := family[parent].ColumnIndex(column); index >= 0 {
				links[cause{parent, index}] = rewritten
			}
		}
	}
	return links
}
