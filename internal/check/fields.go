package check

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cachesync/cachesync/schema"
	"github.com/cachesync/cachesync/sync/cache"
)

const onlyDelete = "use on_change: delete, without columns and warmup"

// valueOptions are the settings that change how a field is spelled.
var valueOptions = []struct {
	setting string
	apply   func(*schema.Spec)
}{
	{"decimals: number", func(s *schema.Spec) { s.DecimalAsNumber = true }},
	{"decimals: string", func(s *schema.Spec) { s.DecimalAsNumber = false }},
	{"tinyint1: boolean", func(s *schema.Spec) { s.TinyintAsBool = true }},
	{"tinyint1: number", func(s *schema.Spec) { s.TinyintAsBool = false }},
	{"times: mysql", func(s *schema.Spec) { s.Times = schema.TimeMySQL }},
	{"times: rfc3339", func(s *schema.Spec) { s.Times = schema.TimeRFC3339 }},
	{"times: epoch_ms", func(s *schema.Spec) { s.Times = schema.TimeEpochMillis }},
}

// comparison is one row beside its cached value.
type comparison struct {
	spec  schema.Spec
	table *schema.Table
	row   schema.Row
	// cached holds the fields that no column has claimed yet: JSON texts, or a hash's values.
	cached map[string]string
}

// differences is stricter than verify, as a reader may choke on "19.90" where it wrote 19.9.
func differences(spec schema.Spec, table *schema.Table, row schema.Row, entry cache.Entry) []difference {
	c := comparison{spec, table, row, maps.Clone(entry.Fields)}
	var found []difference
	if c.spec.Format = schema.Hash; entry.Kind != cache.Hash {
		if c.spec.Format, c.cached = schema.JSON, jsonFields(entry.Text); c.cached == nil {
			return []difference{{"the value is neither a JSON object nor a hash, so cachesync cannot write its like", onlyDelete}}
		}
	}
	if c.spec.Format != spec.Format {
		found = append(found, difference{fmt.Sprintf("the value's format is %s, not %s", c.spec.Format, spec.Format), "set format: " + string(c.spec.Format)})
	}
	var unmatched []string
	for _, column := range c.columns() {
		if field := spec.FieldName(column); c.has(field) {
			found = append(found, c.claim(column, field)...)
		} else {
			unmatched = append(unmatched, column)
		}
	}
	for _, column := range unmatched {
		found = append(found, c.findRenamed(column)...)
	}
	for field := range c.cached {
		remedy := "no column has that name, so if readers need it, " + onlyDelete
		if i := slices.IndexFunc(table.Columns, func(column schema.Column) bool { return sameName(column.Name, field) }); i >= 0 {
			remedy = "add " + table.Columns[i].Name + " to columns"
		}
		found = append(found, difference{fmt.Sprintf("field %.60q would be lost", field), remedy})
	}
	return found
}

func jsonFields(text string) map[string]string {
	var object map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &object) != nil || object == nil {
		return nil
	}
	fields := map[string]string{}
	for name, value := range object {
		fields[name] = string(value)
	}
	return fields
}

func (c comparison) has(field string) bool {
	_, ok := c.cached[field]
	return ok
}

func (c comparison) columns() []string {
	names := slices.Clone(c.spec.Columns)
	for _, column := range c.table.Columns {
		if c.spec.AllColumns && !column.Invisible {
			names = append(names, column.Name)
		}
	}
	return names
}

var wordBreaks = strings.NewReplacer("_", "", "-", "", " ", "")

func sameName(a, b string) bool {
	return strings.EqualFold(wordBreaks.Replace(a), wordBreaks.Replace(b))
}

// findRenamed looks for a column among the unclaimed fields, by a like name and then by its value.
func (c comparison) findRenamed(column string) []difference {
	ours, fields := c.spec.FieldName(column), slices.Sorted(maps.Keys(c.cached))
	value := c.row[c.table.ColumnIndex(column)]
	i := slices.IndexFunc(fields, func(field string) bool { return sameName(field, column) })
	if i < 0 && len(value.Text) > 1 { // NULL, 0 and 1 would match by chance
		i = slices.IndexFunc(fields, func(field string) bool { return c.agrees(c.spec, column, field) })
	}
	switch {
	case i < 0 && value.State == schema.Null: // many encoders leave it out
		return nil
	case i < 0:
		return []difference{{fmt.Sprintf("field %q would be new", ours), "if readers do not expect it, remove " + column + " from columns"}}
	}
	remedy := fmt.Sprintf("set rename: {%s: %s}", column, fields[i])
	if fields[i] == (schema.Spec{CamelCase: true}).FieldName(column) && fields[i] != column {
		remedy = "set field_case: camel"
	}
	return append(c.claim(column, fields[i]), difference{fmt.Sprintf("field %q would be named %q", fields[i], ours), remedy})
}

// claim compares a column with a cached field, under each value option if need be.
func (c comparison) claim(column, field string) []difference {
	defer delete(c.cached, field)
	if c.agrees(c.spec, column, field) {
		return nil
	}
	for _, option := range valueOptions {
		spec := c.spec
		if option.apply(&spec); c.agrees(spec, column, field) {
			return []difference{{fmt.Sprintf("field %q would be written in another form", field), "set " + option.setting}}
		}
	}
	return []difference{{
		fmt.Sprintf("field %q differs from MySQL under every value option", field),
		"see `cachesync explain` on that key; a stale value needs nothing, and for another form " + onlyDelete,
	}}
}

// agrees reports whether spec renders a column as a cached field has it, in meaning and in JSON type.
func (c comparison) agrees(spec schema.Spec, column, field string) bool {
	const name = "v"
	spec.Columns, spec.AllColumns, spec.Rename, spec.SoftDelete = []string{column}, false, map[string]string{column: name}, ""
	mapping, err := spec.BindValues(c.table)
	if err != nil {
		return false
	}
	rendered, ok := mapping.AppendValue(nil, c.row)
	if !ok {
		return false
	}
	theirs := c.cached[field]
	if spec.Format == schema.Hash {
		return mapping.CompareHash(rendered, map[string]string{name: theirs}) == schema.Same
	}
	ours := jsonFields(string(rendered))[name]
	return sameInstant(ours, theirs) || strings.HasPrefix(ours, `"`) == strings.HasPrefix(theirs, `"`) &&
		mapping.CompareJSON(rendered, []byte(`{"`+name+`":`+theirs+`}`)) == schema.Same
}

// sameInstant lets two RFC 3339 times differ in their zone and digits, as their parsers do.
func sameInstant(a, b string) bool {
	var x, y time.Time
	return json.Unmarshal([]byte(a), &x) == nil && json.Unmarshal([]byte(b), &y) == nil && x.Equal(y) && !x.IsZero()
}
