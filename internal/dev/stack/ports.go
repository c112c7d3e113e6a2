package stack

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"syscall"
	"time"
)

// Port is a TCP port on loopback.
type Port int

// AnyPort asks for a port that nobody needs to know in advance.
const AnyPort Port = 0

func (p Port) String() string { return strconv.Itoa(int(p)) }

// Address is host:port.
func (p Port) Address() string { return net.JoinHostPort(Loopback, p.String()) }

// Port returns the usual port for a purpose, or a free one if the stack was asked for those.
func (s *Stack) Port(purpose string, usual Port) (Port, error) {
	if s.FreePorts || usual == AnyPort {
		return s.freePort()
	}
	// The servers of a run that was killed take a moment to go.
	deadline := time.Now().Add(2 * time.Second)
	err := usual.check()
	for errors.Is(err, syscall.EADDRINUSE) && time.Now().Before(deadline) {
		time.Sleep(pollInterval)
		err = usual.check()
	}
	if errors.Is(err, syscall.EADDRINUSE) {
		return 0, fmt.Errorf("port %d, for %s, is already in use: stop what is listening there, or pass --free-ports", usual, purpose)
	}
	return usual, err
}

// freePort stays below the range that the kernel hands to outgoing connections,
// and holds the UDP port of the same number so that no other stack picks it.
func (s *Stack) freePort() (Port, error) {
	const (
		lowest = 20_000
		count  = 12_000
		tries  = 200
	)
	var lastErr error
	for range tries {
		port := Port(lowest + rand.IntN(count)) //nolint:gosec // Nothing secret depends on it.
		lastErr = s.claim(port)
		if lastErr == nil {
			return port, nil
		}
	}
	return 0, fmt.Errorf("find a free port: %w", lastErr)
}

func (s *Stack) claim(port Port) error {
	udp, err := net.ListenPacket("udp", port.Address())
	if err != nil {
		return err
	}
	if err := port.check(); err != nil {
		_ = udp.Close()
		return err
	}
	s.onClose(func() { _ = udp.Close() })
	return nil
}

// check holds forks off: a child would keep the socket, and so the port, until it had started its program.
func (p Port) check() error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer func() { _ = syscall.Close(socket) }()
	if err := syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return err
	}
	return syscall.Bind(socket, &syscall.SockaddrInet4{Port: int(p), Addr: netip.MustParseAddr(Loopback).As4()})
}
