package main

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"
)

// tick is the unit of the times in /proc.
const tick = 10 * time.Millisecond

// stopwatch times a run, and shows what limits it: Redis runs commands on one core.
type stopwatch struct {
	rig     *rig
	started time.Time
	before  cpuTimes
}

// cpuTimes are zero where there is no /proc.
type cpuTimes struct{ redis, mysql, idle time.Duration }

func (r *rig) startWatch() stopwatch { return stopwatch{r, time.Now(), r.cpuTimes()} }

// stop reports how many of count things a second were done, and how many cores each process kept busy.
func (w stopwatch) stop(count int) sample {
	took, now := time.Since(w.started).Seconds(), w.rig.cpuTimes()
	s := sample{value: float64(count) / took}
	if now.idle > 0 {
		redis, mysql, idle := (now.redis-w.before.redis).Seconds()/took, (now.mysql-w.before.mysql).Seconds()/took, (now.idle-w.before.idle).Seconds()/took
		s.detail = fmt.Sprintf("cores: Redis %.2f, MySQL %.2f, all else %.2f", redis, mysql, max(float64(runtime.NumCPU())-redis-mysql-idle, 0))
	}
	return s
}

func (r *rig) timed(count int, work func() error) (sample, error) {
	watch := r.startWatch()
	err := work()
	return watch.stop(count), err
}

func (r *rig) cpuTimes() (times cpuTimes) {
	for _, node := range r.redis.nodes {
		used, _ := cpuTime(node.PID())
		times.redis += used
	}
	times.mysql, _ = cpuTime(r.mysql.PID())
	stat, _ := os.ReadFile("/proc/stat")
	var other, idle int
	_, _ = fmt.Sscanf(string(stat), "cpu %d %d %d %d", &other, &other, &other, &idle)
	times.idle = time.Duration(idle) * tick
	return times
}

// cpuTime reads a live process's user and system time on Linux.
func cpuTime(pid int) (time.Duration, error) {
	const fieldsBeforeTimes = 11
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, fmt.Errorf("measuring CPU time needs Linux: %w", err)
	}
	afterName := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var user, system int
	_, err = fmt.Sscan(strings.Join(afterName[fieldsBeforeTimes:], " "), &user, &system)
	return time.Duration(user+system) * tick, err
}
