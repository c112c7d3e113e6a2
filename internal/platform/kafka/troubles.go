package kafka

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// troubleLasts is a few of the turns in which whoever met a trouble tries again.
const troubleLasts = 5 * time.Second

// Trouble is why a topic or a group cannot be used. It is shown without a credential, so it quotes no more than an error's code.
type Trouble string

// IsDenied reports whether an error is for want of a right.
func IsDenied(err error) bool {
	return errors.Is(err, kerr.TopicAuthorizationFailed) ||
		errors.Is(err, kerr.GroupAuthorizationFailed) ||
		errors.Is(err, kerr.ClusterAuthorizationFailed)
}

// Refused words the broker's refusal of an action.
func Refused(action string, refusal error) Trouble {
	if IsDenied(refusal) {
		return Trouble("Vigil lacks the right to " + action)
	}
	answer, isAnswer := errors.AsType[*kerr.Error](refusal)
	if !isAnswer {
		answer = kerr.UnknownServerError
	}
	return Trouble(fmt.Sprintf("Vigil cannot %s (%s)", action, answer.Message))
}

// Troubles are what the broker has lately refused a process.
type Troubles struct {
	mu      sync.Mutex
	lastMet map[troubled]time.Time
}

type troubled struct {
	name    string
	trouble Trouble
}

// Note logs a trouble with a topic or a group, unless it is known. A nil Troubles knows none.
func (t *Troubles) Note(name string, trouble Trouble) {
	if t == nil || t.add(troubled{name, trouble}) {
		slog.Warn("a Kafka topic or group cannot be used; its events wait", "name", name, "why", trouble)
	}
}

func (t *Troubles) add(met troubled) (isNew bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lastMet == nil {
		t.lastMet = map[troubled]time.Time{}
	}
	isNew = time.Since(t.lastMet[met]) > troubleLasts
	t.lastMet[met] = time.Now()
	return isNew
}

// Summary lists each trouble with the names that have it. It is empty when there is none.
func (t *Troubles) Summary() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	names := map[Trouble][]string{}
	for met, at := range t.lastMet {
		if time.Since(at) <= troubleLasts {
			names[met.trouble] = append(names[met.trouble], met.name)
		}
	}
	var parts []string
	for trouble, having := range names {
		slices.Sort(having)
		parts = append(parts, fmt.Sprintf("%s: %s", trouble, strings.Join(having, ", ")))
	}
	slices.Sort(parts)
	return strings.Join(parts, "; ")
}
