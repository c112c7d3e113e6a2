package s3

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/sync/singleflight"
)

// issuerTimeout bounds one request to whatever hands out a role's keys.
const issuerTimeout = 5 * time.Second

// keys are the credentials that sign requests.
type keys struct {
	*credentials.Credentials
	fetches singleflight.Group
}

// await fetches the keys if they have expired. The client would do so behind a lock, which outlasts a caller's deadline.
func (k *keys) await(ctx context.Context) error {
	fetched := k.fetches.DoChan("", func() (any, error) { return k.GetWithContext(nil) })
	select {
	case result := <-fetched:
		return result.Err
	case <-ctx.Done():
		return fmt.Errorf("wait for the keys to S3: %w", ctx.Err())
	}
}

// awsChain looks for keys where AWS's tools do, and says why if it finds none. The plain chain would go on unsigned.
type awsChain struct {
	credentials.Chain
	role *role
}

func newAWSChain() *awsChain {
	last := newRole()
	providers := []credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}, last}
	return &awsChain{Chain: credentials.Chain{Providers: providers}, role: last}
}

func (c *awsChain) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	c.role.failure = errors.New("they are incomplete")
	found, err := c.Chain.RetrieveWithCredContext(cc)
	if found.SignerType.IsAnonymous() {
		return found, fmt.Errorf("no keys to S3 were found in its URL, the environment, the shared files or a role: %w", c.role.failure)
	}
	return found, err
}

// role is that of a web identity, a container or an instance.
type role struct {
	credentials.IAM
	disabled bool
	// failure is kept because the chain drops it.
	failure error
}

func newRole() *role {
	// A container's or an instance's issuer is out of any proxy's reach.
	transport := &http.Transport{DisableKeepAlives: true}
	r := &role{IAM: credentials.IAM{Client: &http.Client{Transport: transport, Timeout: issuerTimeout}}}
	r.Container.CredentialsRelativeURI = os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")
	r.Container.CredentialsFullURI = os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI")
	switch {
	case os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "":
		r.Endpoint = os.Getenv("AWS_ENDPOINT_URL_STS")
		transport.Proxy = http.ProxyFromEnvironment
	case r.Container.CredentialsRelativeURI == "" && r.Container.CredentialsFullURI == "":
		r.Endpoint = strings.TrimRight(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT"), "/")
		r.disabled = strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true")
	}
	return r
}

func (r *role) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	if r.disabled {
		r.failure = errors.New("AWS_EC2_METADATA_DISABLED is set")
		return credentials.Value{}, r.failure
	}
	found, err := r.IAM.RetrieveWithCredContext(cc)
	if err != nil {
		r.failure = err
	}
	return found, err
}
