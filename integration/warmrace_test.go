package integration

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// overtakingChanges updates product 1, deletes 2 and gives 3 another key. Product 4 stays.
const overtakingChanges = `UPDATE products SET price = 11 WHERE id = 1; DELETE FROM products WHERE id = 2;
	UPDATE products SET id = 30 WHERE id = 3`

func (e *env) warmedAfterOvertaking() []check {
	return []check{e.holdsProducts(1, 1, "11.00"), e.gone("product:2", "product:3"), e.holdsProducts(4, 4, "10.00")}
}

// warmupStarters each begin a warm-up after calling hold, and return a function that waits for its end.
var warmupStarters = map[string]func(e *env, hold func()) (finish func()){
	"at start": func(e *env, hold func()) func() {
		hold()
		daemon := e.launch()
		return func() { e.eventually(answers(daemon, "/readyz", 200)) }
	},
	"command with a daemon": func(e *env, hold func()) func() {
		e.start()
		hold()
		return e.beginCommand("warmup")
	},
	"command without a daemon": func(e *env, hold func()) func() {
		hold()
		return e.beginCommand("warmup")
	},
}

// The warm-up's rows are held on their way from MySQL while they change, and come after the events or before them.
func TestWarmupLosesToChangesAfterItsSelect(t *testing.T) {
	t.Parallel()
	settings := map[string]string{
		"delete":         warmTop(4, ""),
		"refresh pinned": "on_change: refresh, " + warmTop(4, "pin: true"),
	}
	for starter, begin := range warmupStarters {
		for mode, setting := range settings {
			for _, eventsFirst := range []bool{true, false} {
				t.Run(fmt.Sprintf("%s/%s/eventsFirst=%t", starter, mode, eventsFirst), func(t *testing.T) {
					t.Parallel()
					e := newShop(t, 4, onMySQL(sharedMySQL(t, "", eventsFirst == (mode == "delete"))))
					proxy := e.throughHoldProxy()
					e.configureUnaudited(productCacheWith(setting))
					var rows *heldReply
					finish := begin(e, func() { rows = proxy.holdRows(rowLookupText) })
					rows.await()
					binlog := proxy.holdBinlog()
					e.set("product:2", "evidence of the event", 0)
					e.exec(overtakingChanges)
					if eventsFirst {
						binlog.release()
						e.eventually(e.gone("product:2"))
						rows.release()
					} else {
						rows.release()
						time.Sleep(200 * time.Millisecond)
						binlog.release()
					}
					finish()
					e.now(e.warmedAfterOvertaking()...)
				})
			}
		}
	}
}

func TestWarmupLosesToATruncateAfterItsSelect(t *testing.T) {
	t.Parallel()
	eachDaemonPresence(t, func(t *testing.T, withDaemon bool) {
		e := newShop(t, 4)
		proxy := e.throughHoldProxy()
		e.configureUnaudited(productCacheWith(warmTop(4, "pin: true")))
		if withDaemon {
			e.start()
		}
		rows := proxy.holdRows(rowLookupText)
		finish := e.beginCommand("warmup")
		rows.await()
		e.exec("TRUNCATE products")
		if withDaemon {
			e.eventually(e.gone(productKeys(1, 4)...))
		}
		rows.release()
		finish()
		e.now(e.gone(productKeys(1, 4)...))
	})
}

// What a lone command warmed is followed from where the command left off.
func TestDaemonCatchesUpWithAWarmupThatRanWithoutIt(t *testing.T) {
	t.Parallel()
	e := newShop(t, 4)
	e.configureUnaudited(productCacheWith(warmTop(4, "")))
	e.mustRun("warmup")
	e.exec(overtakingChanges)
	e.start()
	e.now(e.warmedAfterOvertaking()...)
}

func TestWarmupUnderRandomWritesLeavesNoDrift(t *testing.T) {
	t.Parallel()
	const rows = 3000
	e := newShop(t, rows)
	e.configureUnaudited(productCacheWith("on_change: refresh, " + warmTop(rows, "")))
	random := rand.New(rand.NewPCG(1, 1))
	stop := e.repeatInBackground(2*time.Millisecond, func() error {
		_, err := e.db.ExecContext(e.ctx, fmt.Sprintf("UPDATE products SET price = price + 1 WHERE id BETWEEN %d AND %[1]d + 20; "+
			"DELETE FROM products WHERE id = %d", random.IntN(rows), random.IntN(rows)))
		return err
	})
	e.mustRun("warmup")
	e.start()
	e.mustRun("warmup")
	stop()
	e.wait()
	e.mustRun("verify")
}
