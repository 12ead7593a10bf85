package main

import "context"

// The values of redis.mode.
const (
	single   = "single"
	sentinel = "sentinel"
	cluster  = "cluster"
)

// kind is one way to fail.
type kind struct {
	name string
	mode string // the only topology that can have it, or ""
	// strike returns at the moment from which recovery is timed: when the server is back or
	// promoted, or the leader is hit. What must wait for the recovery goes to rig.afterwards.
	strike func(*rig, context.Context) error
	// maySweep is false if the daemon must resume or rewind, and so keep the cache.
	maySweep bool
}

var everyKind = []kind{
	{name: "leader-killed", strike: (*rig).killLeader},
	{name: "leader-stopped", strike: (*rig).stopLeader},
	{name: "leader-frozen", strike: (*rig).freezeLeader},

	{name: "mysql-crash", strike: (*rig).crashMySQL, maySweep: true}, // if the replica lacks the last commit
	{name: "mysql-failover", strike: (*rig).failMySQLOver},
	{name: "mysql-replaced", strike: (*rig).replaceMySQL, maySweep: true},
	{name: "mysql-binlog-purged", strike: (*rig).purgeBinlog, maySweep: true},
	{name: "mysql-link-cut", strike: (*rig).cutMySQL},
	{name: "mysql-link-silent", strike: (*rig).silenceMySQL},

	{name: "redis-flushed", strike: (*rig).flushRedis, maySweep: true}, // if the lease is lost with the checkpoint
	{name: "redis-evicting", strike: (*rig).evict, maySweep: true},
	{name: "redis-full", strike: (*rig).fillRedis},
	{name: "redis-old-snapshot", mode: single, strike: (*rig).restoreSnapshot},
	{name: "redis-read-only", mode: single, strike: (*rig).demoteRedis},
	{name: "redis-stalled", mode: single, strike: (*rig).stallRedis},
	{name: "redis-link-cut", mode: single, strike: (*rig).cutRedis},
	{name: "redis-link-slow", mode: single, strike: (*rig).slowRedis},
	{name: "redis-link-silent", mode: single, strike: (*rig).silenceRedis},

	{name: "sentinel-master-killed", mode: sentinel, strike: (*rig).killMaster},
	{name: "sentinel-master-frozen", mode: sentinel, strike: (*rig).freezeMaster},
	{name: "sentinel-switch-over", mode: sentinel, strike: (*rig).switchOver},

	{name: "cluster-master-killed", mode: cluster, strike: (*rig).killMaster},
	{name: "cluster-master-frozen", mode: cluster, strike: (*rig).freezeMaster},
	{name: "cluster-switch-over", mode: cluster, strike: (*rig).switchOver},
	{name: "cluster-long-lag", mode: cluster, strike: (*rig).killMasterAfterLongLag},
	{name: "cluster-resharding", mode: cluster, strike: (*rig).reshard},
	{name: "cluster-new-shard", mode: cluster, strike: (*rig).addShard},
}
