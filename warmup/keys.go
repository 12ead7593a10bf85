package warmup

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
)

const (
	// memoryLimit is how many bytes of keys are held before they go to a temporary file.
	memoryLimit = 4 << 20
	// batchesInFlight lets MySQL read one batch while Redis takes another.
	batchesInFlight = 4
)

// Keys is a ranking, read to its end before any row is loaded: a query that stayed
// open through a paced warm-up would hold up every ALTER, and the traffic queued behind it.
type Keys struct {
	Count int

	tail bytes.Buffer // length-prefixed keys
	file *os.File     // those before the tail, if there are many
}

// Collect keeps the keys that produce adds.
func Collect(produce func(add func(key []byte) error) error) (*Keys, error) {
	keys := &Keys{}
	if err := produce(keys.add); err != nil {
		return nil, errors.Join(err, keys.Close())
	}
	return keys, nil
}

func (k *Keys) add(key []byte) error {
	k.Count++
	k.tail.Write(append(binary.AppendUvarint(k.tail.AvailableBuffer(), uint64(len(key))), key...))
	if k.tail.Len() < memoryLimit {
		return nil
	}
	if k.file == nil {
		var err error
		if k.file, err = os.CreateTemp("", "cachesync-warmup-"); err != nil {
			return fmt.Errorf("a ranking this long needs a temporary file; set TMPDIR to a writable folder: %w", err)
		}
		if err := os.Remove(k.file.Name()); err != nil { // so that a crash leaves nothing
			return err
		}
	}
	_, err := k.tail.WriteTo(k.file)
	return err
}

// Close releases the temporary file.
func (k *Keys) Close() error {
	if k.file == nil {
		return nil
	}
	return k.file.Close()
}

// Feed calls load with every key, in batches of at most batchSize and at most perSecond
// keys a second (0 is unpaced). Several calls run at once.
func (k *Keys) Feed(ctx context.Context, perSecond int, batchSize int, load func(context.Context, []string) error) error {
	source := io.Reader(bytes.NewReader(k.tail.Bytes()))
	if k.file != nil {
		source = io.MultiReader(io.NewSectionReader(k.file, 0, 1<<62), source)
	}
	reader := bufio.NewReader(source)

	pace := rate.NewLimiter(rate.Inf, k.Count)
	if perSecond > 0 {
		pace = rate.NewLimiter(rate.Limit(perSecond), max(perSecond/20, 1))
	}
	loads, ctx := errgroup.WithContext(ctx)
	loads.SetLimit(batchesInFlight)
	for left := k.Count; left > 0; {
		batch, err := readKeys(reader, min(left, batchSize, pace.Burst()))
		if err == nil {
			err = pace.WaitN(ctx, len(batch))
		}
		if err != nil {
			if failed := loads.Wait(); failed != nil {
				return failed
			}
			return err
		}
		left -= len(batch)
		loads.Go(func() error { return load(ctx, batch) })
	}
	return loads.Wait()
}

func readKeys(reader *bufio.Reader, count int) ([]string, error) {
	keys := make([]string, count)
	var key []byte
	for i := range keys {
		size, err := binary.ReadUvarint(reader)
		if err != nil {
			return nil, err
		}
		key = slices.Grow(key[:0], int(size))[:size]
		if _, err := io.ReadFull(reader, key); err != nil {
			return nil, err
		}
		keys[i] = string(key)
	}
	return keys, nil
}
