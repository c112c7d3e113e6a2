package stack

import (
	"context"
	"fmt"
	"path/filepath"
	"syscall"
)

// S3 starts MinIO. Its address is a URL, with the access key and secret as its user and password.
func (s *Stack) S3(ctx context.Context) (*Server, error) {
	const name ServerName = "s3"
	port, err := s.Port("MinIO", 9000)
	if err != nil {
		return nil, err
	}
	password, err := s.Secret("s3")
	if err != nil {
		return nil, err
	}
	dir, err := s.serverDir(name)
	if err != nil {
		return nil, err
	}
	program, err := s.Program(ctx, name)
	if err != nil {
		return nil, err
	}
	return s.start(ctx, name, fmt.Sprintf("http://vigil:%s@%s", password, port.Address()), recipe{
		command: []string{program, "server", filepath.Join(dir, "data"), "--address", port.Address(), "--quiet"},
		env:     []string{"HOME=" + dir, "MINIO_ROOT_USER=vigil", "MINIO_ROOT_PASSWORD=" + password, "MINIO_UPDATE=off", "MINIO_BROWSER=off"},
		dir:     dir, background: true, stop: syscall.SIGTERM, orphaned: "KILL",
		ready: answers("http://" + port.Address() + "/minio/health/cluster"),
	})
}
