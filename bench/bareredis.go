package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
)

const okReply = "+OK\r\n"

// commands is a SET EX of each item's true value, ready to send, so that the client costs next to nothing.
type commands struct {
	bytes  []byte
	starts []int // of each command, and then the end of the last
}

// itemSets encodes the items, unless they are as they were at the last call.
func (r *rig) itemSets(ctx context.Context) (*commands, error) {
	if r.mysql.itemSets != nil {
		return r.mysql.itemSets, nil
	}
	if err := r.loadItems(ctx); err != nil {
		return nil, err
	}
	const roomPerCommand = 400
	c := &commands{bytes: make([]byte, 0, r.rows*roomPerCommand), starts: []int{0}}
	var value []byte
	err := r.mysql.eachRow(ctx, items.selectStatement(1, r.rows), func(row []string) error {
		key := items.keyOf(row)
		value = appendItem(value[:0], row)
		c.bytes = fmt.Appendf(c.bytes, "*5\r\n$3\r\nSET\r\n$%d\r\n%s\r\n$%d\r\n%s\r\n$2\r\nEX\r\n$4\r\n%s\r\n",
			len(key), key, len(value), value, strconv.Itoa(3600+rand.N(600)))
		c.starts = append(c.starts, len(c.bytes))
		return nil
	})
	if err != nil {
		return nil, err
	}
	r.mysql.itemSets = c
	return c, nil
}

// appendItem writes the JSON that cachesync would. No item's text needs escapes.
func appendItem(value []byte, row []string) []byte {
	opening := `{"`
	for i, c := range items.columns {
		quote := `"`
		if strings.HasSuffix(c.kind, "INT") {
			quote = ""
		}
		for _, part := range [...]string{opening, c.name, `":`, quote, row[i], quote} {
			value = append(value, part...)
		}
		opening = `,"`
	}
	return append(value, '}')
}

// send times talk on a connection of its own, with the commands of all items at hand.
func (r *rig) send(ctx context.Context, count int, talk func(net.Conn, *commands) error) (sample, error) {
	c, err := r.itemSets(ctx)
	if err != nil {
		return sample{}, err
	}
	conn, err := net.Dial("tcp", r.redis.nodes[0].Addr)
	if err != nil {
		return sample{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	return r.timed(count, func() error { return talk(conn, c) })
}

// setPipelined caches the first count items without ever waiting for a reply.
func (r *rig) setPipelined(ctx context.Context, count int) (sample, error) {
	return r.send(ctx, count, func(conn net.Conn, c *commands) error {
		go func() { _, _ = conn.Write(c.bytes[:c.starts[count]]) }() // If it fails, so does the reading.
		return readOKs(conn, count)
	})
}

// setOneByOne caches the first count items with a round trip each.
func (r *rig) setOneByOne(ctx context.Context, count int) (sample, error) {
	return r.send(ctx, count, func(conn net.Conn, c *commands) error {
		for i := range count {
			if _, err := conn.Write(c.bytes[c.starts[i]:c.starts[i+1]]); err != nil {
				return err
			}
			if err := readOKs(conn, 1); err != nil {
				return err
			}
		}
		return nil
	})
}

func readOKs(conn net.Conn, count int) error {
	replies := make([]byte, count*len(okReply))
	if _, err := io.ReadFull(conn, replies); err != nil {
		return err
	}
	if bytes.Count(replies, []byte(okReply)) != count {
		return fmt.Errorf("a SET was answered %.100q", bytes.ReplaceAll(replies, []byte(okReply), nil))
	}
	return nil
}

func (r *rig) cacheItems(ctx context.Context, count int) error {
	_, err := r.setPipelined(ctx, count)
	return err
}

// byRedisAlone writes every item into an empty Redis as fast as that takes them.
func (r *rig) byRedisAlone() contender {
	return contender{name: redisSetName, run: func(ctx context.Context) (sample, error) {
		if err := r.redis.reset(ctx, nil); err != nil {
			return sample{}, err
		}
		s, err := r.setPipelined(ctx, r.rows)
		if err != nil {
			return s, err
		}
		return s, r.checkValues(ctx, r.allItems(), redisSetName) // The replies have counted the keys.
	}}
}
