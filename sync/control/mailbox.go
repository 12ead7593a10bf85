package control

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/pause"
	"github.com/cachesync/cachesync/internal/redisconn"
)

// A Redis 8 that is full refuses SUBSCRIBE. A process that is left deaf by that polls a mailbox:
// a short-lived hash under its channel's name.

const (
	// deafPrefix starts the ID of a client that must be answered by mailbox.
	deafPrefix   = "deaf-"
	pollInterval = 100 * time.Millisecond
)

// The PERSIST lets the HSET through, as in package lease.
var postScript = redis.NewScript(`
redis.call('PERSIST', KEYS[1])
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
return redis.call('PEXPIRE', KEYS[1], ARGV[3])`)

var collectScript = redis.NewScript(`
local letters = redis.call('HGETALL', KEYS[1])
redis.call('UNLINK', KEYS[1])
return letters`)

func isDeaf(client string) bool { return strings.HasPrefix(client, deafPrefix) }

// post leaves a message in a mailbox, in place of any repeat of it.
func post(ctx context.Context, server *redisconn.Server, mailbox string, message envelope) error {
	var text bytes.Buffer
	if err := gob.NewEncoder(&text).Encode(message); err != nil {
		return err
	}
	return postScript.Run(ctx, server.Client, []string{mailbox}, fmt.Sprint(message.Client, " ", message.ID), text.Bytes(), abandonAfter.Milliseconds()).Err()
}

// collect calls fn with each readable message in a mailbox. It then pauses, and reports whether ctx lasts.
func collect(ctx context.Context, server *redisconn.Server, mailbox string, fn func(envelope)) bool {
	letters, _ := collectScript.Run(ctx, server.Client, []string{mailbox}).StringSlice() // what is lost is repeated
	for i := 1; i < len(letters); i += 2 {
		var e envelope
		if gob.NewDecoder(strings.NewReader(letters[i])).Decode(&e) == nil {
			fn(e)
		}
	}
	return pause.For(ctx, pollInterval) == nil
}
