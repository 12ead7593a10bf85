package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cachesync/cachesync/internal/config"
	"github.com/cachesync/cachesync/internal/mysqlconn"
	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/internal/scaffold"
)

const (
	dsnVariable      = "MYSQL_DSN"
	redisURLVariable = "REDIS_URL"
)

type initFlags struct {
	dsn, redisURL, redisMode, listen string
	stdout                           bool
}

func (a *app) initCommand() *cobra.Command {
	var flags initFlags
	cmd := &cobra.Command{
		Use:   "init [TABLE...]",
		Short: "Draft a config from the database's tables",
		Long: "Writes a commented config with a cache for each table, or for all of the DSN's database. It overwrites nothing.\n" +
			"A password comes from the DSN or from $" + scaffold.MySQLPassword + ", and the file only names the variable.",
		Example: "  export MYSQL_PASSWORD=...\n" +
			"  cachesync init --dsn 'cdc@tcp(db:3306)/shop' --redis redis://cache:6379/0 products users\n" +
			"  MYSQL_DSN='cdc@tcp(db:3306)/shop' cachesync init --stdout 'order*'",
		RunE: func(cmd *cobra.Command, tables []string) error { return a.initConfig(cmd, flags, tables) },
	}
	cmd.Flags().StringVar(&flags.dsn, "dsn", "", "MySQL, as `user@tcp(host:3306)/database` (default: $"+dsnVariable+")")
	cmd.Flags().StringVar(&flags.redisURL, "redis", "", "Redis's `URL` (default: $"+redisURLVariable+", or "+localRedis+")")
	cmd.Flags().StringVar(&flags.redisMode, "redis-mode", string(redisconn.Single), "single, sentinel or cluster")
	cmd.Flags().StringVar(&flags.listen, "listen", config.DefaultListen, "the status page's `address`")
	cmd.Flags().BoolVar(&flags.stdout, "stdout", false, "print the config, and write no file")
	_ = cmd.RegisterFlagCompletionFunc("redis-mode", cobra.FixedCompletions(redisModes, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

const localRedis = "redis://127.0.0.1:6379/0"

var redisModes = []string{string(redisconn.Single), string(redisconn.Sentinel), string(redisconn.Cluster)}

func (f initFlags) servers() (mysql mysqlconn.Options, servers scaffold.Servers, err error) {
	dsn := cmp.Or(f.dsn, os.Getenv(dsnVariable))
	if dsn == "" {
		return mysql, servers, errors.New("say where MySQL is: --dsn 'user@tcp(host:3306)/database', or set " + dsnVariable)
	}
	if !slices.Contains(redisModes, f.redisMode) {
		return mysql, servers, errors.New("--redis-mode must be one of " + strings.Join(redisModes, ", "))
	}
	if err := config.CheckListen(f.listen); err != nil {
		return mysql, servers, fmt.Errorf("--listen: %w", err)
	}
	if mysql.DSN, err = mysqlconn.ParseDSN(dsn); err != nil {
		return mysql, servers, fmt.Errorf("--dsn: %w", err)
	}
	mysql.DSN.Passwd = cmp.Or(mysql.DSN.Passwd, os.Getenv(scaffold.MySQLPassword))
	redis := redisconn.Options{URL: cmp.Or(f.redisURL, os.Getenv(redisURLVariable), localRedis), Mode: redisconn.Mode(f.redisMode)}
	redis.Credentials.Password = os.Getenv(scaffold.RedisPassword)
	if servers, err = scaffold.NewServers(mysql.DSN, redis, f.listen); err != nil {
		return mysql, servers, fmt.Errorf("--redis: %w", err)
	}
	return mysql, servers, nil
}

func (a *app) initConfig(cmd *cobra.Command, flags initFlags, tables []string) error {
	options, servers, err := flags.servers()
	if err != nil {
		return err
	}
	mysql, err := mysqlconn.Connect(cmd.Context(), options)
	if err != nil {
		return errors.New(strings.NewReplacer("password in mysql.dsn", "password in --dsn or $"+scaffold.MySQLPassword, "mysql.dsn", "--dsn").Replace(err.Error()))
	}
	defer mysql.Close()
	draft, err := scaffold.NewDraft(cmd.Context(), mysql.Catalog, servers, tables)
	if err != nil {
		return err
	}
	text, err := draft.YAML()
	if err != nil {
		return err
	}
	if flags.stdout {
		_, err := cmd.OutOrStdout().Write(text)
		return err
	}
	if err := writeNewFile(a.configPath, text); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and init overwrites nothing: name another file with --config, or use --stdout", a.configPath)
	} else if err != nil {
		return err
	}
	a.describeDraft(cmd, draft)
	return nil
}

func writeNewFile(path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}

func (a *app) describeDraft(cmd *cobra.Command, draft *scaffold.Draft) {
	printf(cmd, "wrote %s with %s\n", a.configPath, counted(len(draft.Caches), "cache"))
	for _, c := range draft.Caches {
		if len(c.Secret) > 0 {
			printf(cmd, "  %s: left out what looks secret: %s\n", c.Name, printable(strings.Join(c.Secret, ", ")))
		}
	}
	for _, skipped := range draft.Skipped {
		printf(cmd, "  no cache for %s\n", skipped)
	}
	printf(cmd, "next:\n")
	for _, name := range draft.Variables {
		if _, set := os.LookupEnv(name); !set {
			printf(cmd, "  export %s=... (the file holds no password)\n", name)
		}
	}
	printf(cmd, "  change each `key` to the one that your application uses\n  cachesync check --config %s\n", a.configPath)
}
