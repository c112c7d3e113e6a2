package stack

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// nobodyID is the user and group of servers that refuse to run as root.
const nobodyID = 65534

// rootDataDir is where root keeps data that an unprivileged server must reach.
const rootDataDir = "/var/lib/vigil"

// DefaultDir is the data folder when none is given.
func DefaultDir() (string, error) {
	if os.Geteuid() == 0 {
		return filepath.Join(rootDataDir, "dev"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "share", "vigil", "dev"), err
}

// unprivileged is nil when this process already is.
func unprivileged() *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	return &syscall.Credential{Uid: nobodyID, Gid: nobodyID}
}

func giveToUnprivileged(path string) error {
	if unprivileged() == nil {
		return nil
	}
	return os.Chown(path, nobodyID, nobodyID)
}

func giveAllToUnprivileged(dir string) error {
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return giveToUnprivileged(path)
	})
}

// openToAll reports whether any user can get to a folder.
func openToAll(dir string) bool {
	for ; ; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err != nil || info.Mode()&0o001 == 0 {
			return false
		}
		if dir == filepath.Dir(dir) {
			return true
		}
	}
}

func (s *Stack) serverDir(name ServerName) (string, error) {
	dir := filepath.Join(s.Dir, string(name))
	return dir, os.MkdirAll(dir, 0o700)
}

// unprivilegedDir makes a server's folder. If root's data folder lies inside a
// private one, such as root's home, the real folder goes elsewhere and a link leads to it.
func (s *Stack) unprivilegedDir(name ServerName) (string, error) {
	if unprivileged() == nil {
		return s.serverDir(name)
	}
	info, err := os.Stat(s.Dir)
	if err != nil {
		return "", err
	}
	if err := os.Chmod(s.Dir, info.Mode()|0o011); err != nil {
		return "", err
	}
	parent, err := filepath.EvalSymlinks(s.Dir)
	if err != nil {
		return "", err
	}
	link := filepath.Join(parent, string(name))
	if _, err := os.Lstat(link); errors.Is(err, fs.ErrNotExist) {
		if err := s.makeUnprivilegedDir(name, parent); err != nil {
			return "", err
		}
	}
	dir, err := filepath.EvalSymlinks(link)
	if err != nil {
		return "", err
	}
	if !openToAll(filepath.Dir(dir)) {
		return "", fmt.Errorf("%s runs as an unprivileged user, who cannot reach %s: move the data folder out of the private one", name, dir)
	}
	return dir, nil
}

func (s *Stack) makeUnprivilegedDir(name ServerName, parent string) error {
	dir := filepath.Join(parent, string(name))
	if !openToAll(parent) {
		link := dir
		dir = filepath.Join(rootDataDir, fmt.Sprintf("%s-%s", name, rand.Text()))
		s.say("%s cannot run as root, nor reach %s as another user, so its data goes in %s", name, parent, dir)
		if err := os.MkdirAll(rootDataDir, 0o755); err != nil { //nolint:gosec // An unprivileged server must get through.
			return err
		}
		if err := os.Symlink(dir, link); err != nil {
			return err
		}
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	return giveToUnprivileged(dir)
}
