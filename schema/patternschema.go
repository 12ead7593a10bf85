package schema

// MatchSchema reports whether a table in the schema can match.
func (p Pattern) MatchSchema(schema string) bool { return matchWild(p.schema, schema) }
