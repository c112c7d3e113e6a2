// Package s3 keeps files in an S3 bucket, with plain S3 calls only.
package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/minio/minio-go/v7"
)

// ErrNotFound means that the bucket has no such object.
var ErrNotFound = errors.New("no such object")

// ErrChanged means that someone else wrote the object since it was read.
var ErrChanged = errors.New("the object has changed")

// Version tells one content of an object from another. The zero Version is that of no object.
type Version string

// Bucket is one bucket, which is created by the first Put that finds it missing.
type Bucket struct {
	*server
	name string
}

// Open takes the server as http(s)://ACCESS_KEY:SECRET_KEY@HOST. Without the keys, it finds them as AWS's tools do. It does not connect.
func Open(address, name string) (*Bucket, error) {
	store, err := newServer(address)
	if err != nil {
		return nil, err
	}
	return &Bucket{server: store, name: name}, nil
}

// Sibling is another bucket on the same server.
func (b *Bucket) Sibling(name string) *Bucket { return &Bucket{server: b.server, name: name} }

// Ping needs an answer from the server, and valid credentials.
func (b *Bucket) Ping(ctx context.Context) error {
	return b.call(ctx, func(ctx context.Context, _ deadline) error {
		_, err := b.client.BucketExists(ctx, b.name)
		return err
	})
}

// CheckWritable stores a small object, since nothing less shows a full store, a missing bucket or keys that may only read.
func (b *Bucket) CheckWritable(ctx context.Context) error {
	return b.Put(ctx, "_write-check", "text/plain", []byte("Vigil writes this after a failure, to learn whether the bucket takes writes.\n"))
}

// Put replaces an object with a single request, so that readers see all of the old one or all of the new.
func (b *Bucket) Put(ctx context.Context, key, contentType string, content []byte) error {
	return b.put(ctx, key, content, minio.PutObjectOptions{ContentType: contentType})
}

// Replace is Put, but fails with ErrChanged unless the object is still at a version.
func (b *Bucket) Replace(ctx context.Context, key string, old Version, contentType string, content []byte) error {
	options := minio.PutObjectOptions{ContentType: contentType}
	if old == "" {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(string(old))
	}
	return b.put(ctx, key, content, options)
}

func (b *Bucket) put(ctx context.Context, key string, content []byte, options minio.PutObjectOptions) error {
	options.DisableMultipart = true
	put := func() error {
		return b.call(ctx, func(ctx context.Context, limit deadline) error {
			size := int64(len(content))
			limit.allow(size)
			_, err := b.client.PutObject(ctx, b.name, key, bytes.NewReader(content), size, options)
			return err
		})
	}
	err := put()
	if codeOf(err) == minio.NoSuchBucket {
		if err := b.create(ctx); err != nil {
			return fmt.Errorf("store object %s: %w", key, err)
		}
		err = put()
	}
	if codeOf(err) == minio.PreconditionFailed {
		err = ErrChanged
	}
	if err != nil {
		return fmt.Errorf("store object %s: %w", key, err)
	}
	return nil
}

func (b *Bucket) create(ctx context.Context) error {
	err := b.call(ctx, func(ctx context.Context, _ deadline) error {
		return b.client.MakeBucket(ctx, b.name, minio.MakeBucketOptions{})
	})
	if codeOf(err) == minio.BucketAlreadyOwnedByYou {
		return nil
	}
	return err
}

// Get reads a whole object.
func (b *Bucket) Get(ctx context.Context, key string) ([]byte, error) {
	content, _, err := b.GetVersion(ctx, key)
	return content, err
}

// GetVersion reads a whole object, and says which version that was.
func (b *Bucket) GetVersion(ctx context.Context, key string) (content []byte, version Version, err error) {
	err = b.call(ctx, func(ctx context.Context, limit deadline) error {
		object, info, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, key, minio.GetObjectOptions{})
		if err != nil {
			return err
		}
		defer object.Close()
		limit.allow(info.Size)
		version = Version(info.ETag)
		content, err = io.ReadAll(object)
		return err
	})
	if code := codeOf(err); code == minio.NoSuchKey || code == minio.NoSuchBucket {
		err = ErrNotFound
	}
	if err != nil {
		return nil, "", fmt.Errorf("read object %s: %w", key, err)
	}
	return content, version, nil
}

// List gives, in order, at most limit of the keys that start with a prefix and come after a key.
func (b *Bucket) List(ctx context.Context, prefix, after string, limit int) (keys []string, err error) {
	err = b.call(ctx, func(ctx context.Context, timeLimit deadline) error {
		for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix, StartAfter: after, Recursive: true}) {
			if object.Err != nil {
				return object.Err
			}
			timeLimit.allow(0) // each page has the whole time
			keys = append(keys, object.Key)
			if len(keys) == limit {
				break
			}
		}
		return ctx.Err()
	})
	if codeOf(err) == minio.NoSuchBucket {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("list the objects under %s: %w", prefix, err)
	}
	return keys, nil
}

// Delete removes an object, if it is there.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	err := b.call(ctx, func(ctx context.Context, _ deadline) error {
		return b.client.RemoveObject(ctx, b.name, key, minio.RemoveObjectOptions{})
	})
	if err != nil {
		return fmt.Errorf("delete object %s: %w", key, err)
	}
	return nil
}

func codeOf(err error) string {
	response, _ := errors.AsType[minio.ErrorResponse](err)
	return response.Code
}
