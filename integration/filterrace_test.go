package integration

import (
	"fmt"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cachesync/cachesync/bloomstore"
	"github.com/cachesync/cachesync/internal/harness"
)

const strictFilter = "bloom: {error_rate: 0.000001}"

func (e *env) productFilterKeys() bloomstore.Keys {
	return bloomstore.Keys{Name: e.database, Cache: "product"}
}

// readerRejects checks how many of the keys a new reader in this process finds absent. It takes no
// time to start, unlike `bloom test`.
func (e *env) readerRejects(want int, keys ...string) check {
	return func() error {
		absent, err := bloomstore.NewReader(e.productFilterKeys()).Absent(e.ctx, e.redis, keys)
		if got := len(slices.DeleteFunc(absent, func(is bool) bool { return !is })); err == nil && got != want {
			return fmt.Errorf("the filter rejects %d of %d keys from %s on, want %d", got, len(keys), keys[0], want)
		}
		return err
	}
}

func (e *env) filterIsOpen() check    { return e.readerRejects(0, absentKeys(3)...) }
func (e *env) filterIsTrusted() check { return e.readerRejects(3, absentKeys(3)...) }

func TestFilterOpensWithoutACaughtUpDaemon(t *testing.T) {
	t.Parallel()
	for name, stall := range map[string]func(*harness.Daemon, *holdProxy) (resume func()){
		"killed":      func(d *harness.Daemon, _ *holdProxy) func() { d.Kill(); return nil },
		"binlog held": func(_ *harness.Daemon, p *holdProxy) func() { return p.holdBinlog().release },
		"frozen": func(d *harness.Daemon, _ *holdProxy) func() {
			d.Signal(syscall.SIGSTOP)
			return func() { d.Signal(syscall.SIGCONT) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newShop(t, 10)
			proxy := e.throughHoldProxy()
			e.configureUnaudited(productCacheWith(strictFilter))
			daemon := e.start()
			e.eventually(e.filterIsTrusted())
			resume := stall(daemon, proxy)
			e.exec(insertNegativeProduct)
			time.Sleep(bloomstore.TrustLease + 100*time.Millisecond)
			e.now(e.filterIsOpen())

			stop := e.repeatInBackground(time.Millisecond, e.readerRejects(0, "product:-1"))
			if resume == nil {
				e.start()
			} else {
				resume()
			}
			e.eventually(e.filterIsTrusted())
			stop()
		})
	}
}

func TestFilterOpensAtOnceWhenTheDaemonStops(t *testing.T) {
	t.Parallel()
	e := newShop(t, 10)
	e.configureUnaudited(productCacheWith(strictFilter))
	must(t, e.start().Stop())
	e.now(e.filterIsOpen())
}

// Setting a bit recreates a lost segment, nearly empty.
func TestFilterThatIsLostAndWrittenToRejectsNoRow(t *testing.T) {
	t.Parallel()
	e := newShop(t, 100)
	e.configureUnaudited(productCacheWith(strictFilter))
	e.start()
	e.repeatInBackground(time.Millisecond, e.readerRejects(0, productKeys(1, 100)...))
	must(t, e.redis.Del(e.ctx, e.productFilterKeys().Segment(0)).Err())
	e.exec(insertNegativeProduct)
	e.wait()
	e.eventually(e.filterIsTrusted())
	e.now(e.readerRejects(0, "product:-1"))
}

func TestFilterPassesTheNextIDsBeforeTheirEvents(t *testing.T) {
	t.Parallel()
	e := newShop(t, 0)
	proxy := e.throughHoldProxy()
	e.configureUnaudited(productCacheWith(strictFilter))
	e.start()
	for _, before := range []string{"DO 0", "DO 0", "INSERT INTO products (id, name) VALUES (500000, 'leap')", "ALTER TABLE products AUTO_INCREMENT = 900000"} {
		e.exec(before)
		e.wait()
		binlog := proxy.holdBinlog()
		result, err := e.db.ExecContext(e.ctx, "INSERT INTO products (name) SELECT 'new' FROM "+harness.Sequence(1, 1000))
		must(t, err)
		first, err := result.LastInsertId()
		must(t, err)
		e.now(e.readerRejects(0, productKeys(int(first), int(first)+999)...), e.filterIsTrusted())
		binlog.release()
	}
}

func TestFilterBuildLosesNoRowThatChangesDuringItsScan(t *testing.T) {
	t.Parallel()
	eachDaemonPresence(t, func(t *testing.T, withDaemon bool) {
		e := newShop(t, 100, onMySQL(sharedMySQL(t, "", withDaemon)))
		proxy := e.throughHoldProxy()
		e.configureUnaudited(productCacheWith(strictFilter))
		if daemon := e.start(); !withDaemon {
			must(t, daemon.Stop())
		}
		open, err := e.db.BeginTx(e.ctx, nil)
		must(t, err)
		_, err = open.ExecContext(e.ctx, "INSERT INTO products (id, name) VALUES (-3, 'commits after the build')")
		must(t, err)

		scan := proxy.holdRows(filterScanText)
		finish := e.beginCommand("bloom", "rebuild", "product")
		scan.await()
		e.set("product:5", "evidence of the event", 0)
		e.exec(insertNegativeProduct + "; UPDATE products SET id = -2 WHERE id = 5")
		e.eventually(e.gone("product:5"))
		e.keepPassing(1200*time.Millisecond, e.filterIsOpen()) // past a renewal of the trust
		scan.release()
		finish()
		must(t, open.Commit())
		if !withDaemon {
			e.start()
		}
		e.wait()
		e.now(e.readerRejects(0, productKeys(-3, -1)...), e.readerRejects(0, productKeys(6, 100)...), e.filterIsTrusted())
	})
}

// An ID that was taken before a build, and is committed after it, was once "the next".
func TestFilterBuildKeepsTheIDsOfOpenTransactions(t *testing.T) {
	t.Parallel()
	e := newShop(t, 0)
	proxy := e.throughHoldProxy()
	e.configureUnaudited(productCacheWith(strictFilter))
	e.start()
	open, err := e.db.BeginTx(e.ctx, nil)
	must(t, err)
	_, err = open.ExecContext(e.ctx, "INSERT INTO products (name) VALUES ('slow')")
	must(t, err)
	e.mustRun("bloom", "rebuild", "product")
	proxy.holdBinlog()
	must(t, open.Commit())
	e.now(e.readerRejects(0, "product:1"), e.filterIsTrusted())
}

func TestFilterRegrowsAndShedsUnderReaders(t *testing.T) {
	t.Parallel()
	const kept, step, most = 100, 10_000, 40_000
	e := newShop(t, kept)
	e.configureUnaudited(productCacheWith("bloom: {error_rate: 0.001}"))
	e.start()
	var highest atomic.Int64
	highest.Store(kept)
	reader := bloomstore.NewReader(e.productFilterKeys()) // one that lives through the rebuilds
	e.repeatInBackground(5*time.Millisecond, func() error {
		last := int(highest.Load())
		keys := append(productKeys(1, 20), productKeys(last-20, last)...)
		absent, err := reader.Absent(e.ctx, e.redis, keys)
		if i := slices.Index(absent, true); i >= 0 && int(highest.Load()) >= last {
			return fmt.Errorf("the filter rejected %s", keys[i])
		}
		return err
	})

	for last := kept; last < most; last += step {
		e.addProducts(last+1, last+step)
		e.wait()
		highest.Store(int64(last + step))
	}
	e.eventually(e.filterRejects("product", absentKeys(1000)...))
	e.now(e.filterPasses("product", productKeys(1, most)...))

	highest.Store(kept)
	e.exec("DELETE FROM products WHERE id > ?", kept)
	e.passBy(time.Now().Add(2*harness.Patience), e.filterRejects("product", productKeys(kept+1, kept+1000)...))
}
