package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/vigil-health/vigil/internal/platform/serverurl"
)

// A call has callTimeout, and as long again as its bytes take at slowestRate, in bytes a second.
const callTimeout, slowestRate = 10 * time.Second, 256 << 10

var (
	errForm = errors.New("the S3 server must be given as http(s)://ACCESS_KEY:SECRET_KEY@HOST, " +
		"or as http(s)://HOST to use AWS's own settings or a role")
	errSilent = errors.New("the S3 server did not answer in time")
)

// server is what the buckets of one object store share.
type server struct {
	client    *minio.Client
	transport *http.Transport
	keys      keys
}

func newServer(text string) (*server, error) {
	address, err := serverurl.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("the S3 server: %w", err)
	}
	if address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errForm
	}
	// Callers retry, and know better than the client how long they can wait.
	options := &minio.Options{Secure: address.Scheme == "https", MaxRetries: 1}
	secret, _ := address.User.Password()
	switch {
	case !strings.Contains(text, "@"):
		options.Creds = credentials.New(newAWSChain())
		options.Region = awsRegion(address)
	case address.User.Username() != "" && secret != "":
		options.Creds = credentials.NewStaticV4(address.User.Username(), secret, "")
	default:
		return nil, errForm
	}
	transport, err := minio.DefaultTransport(options.Secure)
	if err != nil {
		return nil, fmt.Errorf("set up the S3 client: %w", err)
	}
	options.Transport = transport
	client, err := minio.New(address.Host, options)
	if err != nil {
		return nil, fmt.Errorf("set up the S3 client: %w", err)
	}
	return &server{client: client, transport: transport, keys: keys{Credentials: options.Creds}}, nil
}

// awsRegion is empty if each bucket is to be asked for its own.
func awsRegion(address *url.URL) string {
	return cmp.Or(s3utils.GetRegionFromURL(*address), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
}

// deadline ends a call.
type deadline struct{ timer *time.Timer }

// allow starts the time again, for a call that is about to move so many bytes.
func (d deadline) allow(bytes int64) {
	d.timer.Reset(callTimeout + time.Duration(bytes/slowestRate)*time.Second)
}

// call gives work a deadline, and keys that have not expired.
func (s *server) call(ctx context.Context, work func(context.Context, deadline) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(callTimeout, func() { cancel(errSilent) })
	defer timer.Stop()
	if err := s.keys.await(ctx); err != nil {
		return err
	}
	err := work(ctx, deadline{timer})
	if err != nil && ctx.Err() != nil {
		// What silenced one connection has silenced the idle ones, each of which would cost another wait.
		s.transport.CloseIdleConnections()
		return context.Cause(ctx)
	}
	return err
}
