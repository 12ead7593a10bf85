package check

import (
	"context"
	"database/sql"
	"strconv"
	"time"
)

const (
	day = 24 * time.Hour
	// advisedRetention outlasts a weekend's outage.
	advisedRetention = 3 * day
)

// checkBinlog looks at the settings that cost something. Those that hide changes are Preflight's.
func (c *checker) checkBinlog(ctx context.Context) {
	vars, err := pairs(ctx, c.mysql.DB, `SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'gtid_mode',
		'binlog_expire_logs_seconds', 'expire_logs_days', 'binlog_row_image', 'binlog_row_value_options')`)
	if err != nil {
		c.addf(Warning, "cannot read MySQL's binlog settings: %w; run the check again", err)
		return
	}
	c.addf(OK, "MySQL %s answers at %s", vars["version"], c.mysql.Addr)
	c.checkRetention(vars)
	if image := vars["binlog_row_image"]; image != "FULL" {
		c.addf(Warning, "binlog_row_image is %s, so changed rows must be read again, and a change to a key outside the primary key sweeps its cache: "+
			"run SET GLOBAL binlog_row_image = 'FULL', and put it in the server's configuration", image)
	}
	if vars["binlog_row_value_options"] != "" {
		c.addf(Warning, "binlog_row_value_options is PARTIAL_JSON, so rows with a changed JSON column must be read again: "+
			"run SET GLOBAL binlog_row_value_options = ''")
	}
	if mode, ok := vars["gtid_mode"]; ok && mode != "ON" && len(c.options.MySQL.Failover) > 0 {
		c.addf(Warning, "gtid_mode is %s, so each failover sweeps every cache: set gtid_mode=ON and enforce_gtid_consistency=ON on all servers", mode)
	}
}

func (c *checker) checkRetention(vars map[string]string) {
	seconds, _ := strconv.ParseFloat(vars["binlog_expire_logs_seconds"], 64) // 0 where a server lacks it
	days, _ := strconv.ParseFloat(vars["expire_logs_days"], 64)
	if seconds == 0 {
		seconds = days * day.Seconds()
	}
	if seconds == 0 || seconds >= day.Seconds() {
		return
	}
	c.addf(Warning, "binlog retention is only %s, and a daemon that is down for longer must sweep every cache: "+
		"run SET GLOBAL binlog_expire_logs_seconds = %.0f, and put it in the server's configuration",
		time.Duration(seconds)*time.Second, advisedRetention.Seconds())
}

// pairs reads a query of two columns into a map.
func pairs(ctx context.Context, db *sql.DB, query string, args ...any) (map[string]string, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	found := map[string]string{}
	for rows.Next() {
		var name, value string
		if err := rows.Scan(&name, &value); err != nil {
			return nil, err
		}
		found[name] = value
	}
	return found, rows.Err()
}
