package lake

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vigil-health/vigil/internal/platform/s3"
)

// ErrUnreadable marks a file that is not Parquet. It is left where it is, for an operator.
var ErrUnreadable = errors.New("not a readable Parquet file")

// listed is how many staged files are looked at in one go.
const listed = 1000

// Pending gives, in order, the next shards after one that have staged files. It is empty when there are no more.
func (l Lake) Pending(ctx context.Context, after Shard) (shards []Shard, err error) {
	// No staged name of the shard sorts after a tilde.
	from := after.stagedPrefix() + "~"
	for len(shards) == 0 {
		keys, err := l.Bucket.List(ctx, incoming, from, listed)
		if err != nil || len(keys) == 0 {
			return nil, err
		}
		for _, key := range keys {
			if shard, _, staged := parseStaged(key); staged {
				shards = append(shards, shard)
			}
		}
		from = keys[len(keys)-1]
	}
	return slices.Compact(shards), nil
}

func parseStaged(key string) (shard Shard, kind Kind, staged bool) {
	parts := stagedKey.FindStringSubmatch(key)
	if parts == nil {
		return "", "", false
	}
	_, staged = formats[Kind(parts[2])]
	return Shard(parts[1]), Kind(parts[2]), staged
}

// Compacted counts what a compaction did.
type Compacted struct {
	// Files were staged, and are now deleted.
	Files int `json:"files"`
	// Rows are new to the tables.
	Rows int `json:"rows"`
}

// Compact moves a shard's staged rows into its table file. It may be cut short anywhere, repeated, or run
// twice at once: the file is replaced only if it is still the one that was read, and inputs are deleted last.
func (l Lake) Compact(ctx context.Context, shard Shard) (done Compacted, err error) {
	from := ""
	for {
		keys, err := l.Bucket.List(ctx, shard.stagedPrefix(), from, listed)
		if err != nil || len(keys) == 0 {
			return done, err
		}
		added, merged, mergeErr := l.merge(ctx, shard, keys)
		if errors.Is(mergeErr, s3.ErrChanged) {
			continue
		}
		done.Rows += added
		// Even when one file was unreadable, the others have been merged.
		for _, key := range merged {
			if err := l.Bucket.Delete(ctx, key); err != nil {
				return done, err
			}
			done.Files++
		}
		if mergeErr != nil {
			return done, mergeErr
		}
		if len(keys) < listed {
			return done, nil
		}
		from = keys[len(keys)-1]
	}
}

// merge returns the staged files whose rows are all in the table file now. One that is unreadable holds up no other.
func (l Lake) merge(ctx context.Context, shard Shard, keys []string) (added int, merged []string, err error) {
	_, kind, known := parseStaged(shard.stagedPrefix() + "0.parquet")
	if !known {
		return 0, nil, fmt.Errorf("%q is not a shard", shard)
	}
	table, version, err := l.open(ctx, kind, shard.tableKey())
	if err != nil {
		return 0, nil, err
	}
	before := table.count()
	var unreadable error
	for _, key := range keys {
		if !stagedKey.MatchString(key) {
			continue
		}
		err := l.mergeObject(ctx, table, key)
		switch {
		case err == nil:
			merged = append(merged, key)
		case errors.Is(err, s3.ErrNotFound): // another compaction has taken it
		case errors.Is(err, ErrUnreadable):
			unreadable = err
		default:
			return 0, nil, err
		}
	}
	added = table.count() - before
	if added > 0 || table.dropped() > 0 {
		if err := l.replace(ctx, shard.tableKey(), version, table); err != nil {
			return 0, nil, err
		}
	}
	return added, merged, unreadable
}

// open starts a file with the rows that an object has, if it is there. It learns who is erased only after it has the version,
// so either it knows of an erasure, or that erasure's rewrite makes replace fail.
func (l Lake) open(ctx context.Context, kind Kind, key string) (file, s3.Version, error) {
	content, version, err := l.Bucket.GetVersion(ctx, key)
	if err != nil && !errors.Is(err, s3.ErrNotFound) {
		return nil, "", err
	}
	leftOut, err := l.erased(ctx)
	if err != nil {
		return nil, "", err
	}
	opened := formats[kind].newFile(leftOut)
	if version == "" {
		return opened, "", nil
	}
	return opened, version, mergeContent(opened, key, content)
}

func (l Lake) replace(ctx context.Context, key string, version s3.Version, with file) error {
	content, err := with.finish()
	if err != nil {
		return fmt.Errorf("encode %s: %w", key, err)
	}
	return l.Bucket.Replace(ctx, key, version, contentType, content)
}

func (l Lake) mergeObject(ctx context.Context, into file, key string) error {
	content, err := l.Bucket.Get(ctx, key)
	if err != nil {
		return err
	}
	return mergeContent(into, key, content)
}

func mergeContent(into file, key string, content []byte) error {
	// The decoder's own error could quote the file.
	if into.merge(content) != nil {
		return fmt.Errorf("%s is %w", key, ErrUnreadable)
	}
	return nil
}
