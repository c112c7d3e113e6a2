// Package s3 keeps files in an S3 bucket, with plain S3 calls only.
package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// ErrNotFound means that the bucket has no such object.
var ErrNotFound = errors.New("no such object")

// ErrChanged means that someone else wrote the object since it was read.
var ErrChanged = errors.New("the object has changed")

// Version tells one content of an object from another. The zero Version is that of no object.
type Version string

// Bucket is one bucket, which is created by the first Put that finds it missing.
type Bucket struct {
	client *minio.Client
	name   string
}

// Open takes the server as http(s)://ACCESS_KEY:SECRET_KEY@HOST. It does not connect.
func Open(server, name string) (*Bucket, error) {
	address, err := url.Parse(server)
	if err != nil || address.Host == "" {
		return nil, errors.New("the S3 server must be given as http(s)://ACCESS_KEY:SECRET_KEY@HOST")
	}
	secret, _ := address.User.Password()
	// Callers retry, and know better than the client how long they can wait.
	client, err := minio.New(address.Host, &minio.Options{
		Creds: credentials.NewStaticV4(address.User.Username(), secret, ""), Secure: address.Scheme == "https", MaxRetries: 1,
	})
	if err != nil {
		return nil, fmt.Errorf("set up the S3 client: %w", err)
	}
	return &Bucket{client: client, name: name}, nil
}

// Sibling is another bucket on the same server.
func (b *Bucket) Sibling(name string) *Bucket { return &Bucket{client: b.client, name: name} }

// Ping needs an answer from the server, and valid credentials.
func (b *Bucket) Ping(ctx context.Context) error {
	_, err := b.client.BucketExists(ctx, b.name)
	return err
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
		_, err := b.client.PutObject(ctx, b.name, key, bytes.NewReader(content), int64(len(content)), options)
		return err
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
	err := b.client.MakeBucket(ctx, b.name, minio.MakeBucketOptions{})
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
	object, info, _, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, key, minio.GetObjectOptions{})
	if code := codeOf(err); code == minio.NoSuchKey || code == minio.NoSuchBucket {
		err = ErrNotFound
	}
	if err != nil {
		return nil, "", fmt.Errorf("read object %s: %w", key, err)
	}
	defer object.Close()
	content, err = io.ReadAll(object)
	if err != nil {
		return nil, "", fmt.Errorf("read object %s: %w", key, err)
	}
	return content, Version(info.ETag), nil
}

// List gives, in order, at most limit of the keys that start with a prefix and come after a key.
func (b *Bucket) List(ctx context.Context, prefix, after string, limit int) (keys []string, err error) {
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix, StartAfter: after, Recursive: true}) {
		if codeOf(object.Err) == minio.NoSuchBucket {
			return nil, nil
		}
		if object.Err != nil {
			return nil, fmt.Errorf("list the objects under %s: %w", prefix, object.Err)
		}
		keys = append(keys, object.Key)
		if len(keys) == limit {
			break
		}
	}
	return keys, ctx.Err()
}

// Delete removes an object, if it is there.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	if err := b.client.RemoveObject(ctx, b.name, key, minio.RemoveObjectOptions{}); err != nil {
		return fmt.Errorf("delete object %s: %w", key, err)
	}
	return nil
}

func codeOf(err error) string {
	response, _ := errors.AsType[minio.ErrorResponse](err)
	return response.Code
}
