package inbox

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/intake/intakedb"
	"github.com/vigil-health/vigil/internal/platform/postgres/models"
)

// versionedResult is one result, with its versions in the order in which they came.
type versionedResult struct {
	versions []*statement
	// standing is the version in force.
	standing *statement
	// family has the statements of its kindred results too.
	family []*statement
}

// saidAt is when the sender first said what it now says. Saying it again does not undo a clinician's amendment.
func (v *versionedResult) saidAt() time.Time {
	first := slices.IndexFunc(v.versions, func(s *statement) bool {
		return s.words() == v.standing.words() && s.withdraws() == v.standing.withdraws()
	})
	return v.versions[first].source.ReceivedAt
}

// isSpent is true of a statement that was repeated, corrected or withdrawn while it was held.
func (s *statement) isSpent() bool {
	return !s.withdraws() && !slices.ContainsFunc(s.rows, func(r *row) bool { return !r.superseded })
}

// byArrival puts a Bundle before the Observations that were set apart from it, since it has them in order.
func byArrival(a, b *statement) int {
	if order := a.source.ReceivedAt.Compare(b.source.ReceivedAt); order != 0 {
		return order
	}
	if a.source.Event == b.source.Event {
		return compareIDs(a.source.ID, b.source.ID)
	}
	if fhir.Type(a.source.Event) == fhir.TypeBundle {
		return -1
	}
	return 1
}

// resultsOf sorts statements into results, the newest first.
func resultsOf(statements []*statement) (results []*versionedResult) {
	slices.SortStableFunc(statements, byArrival)
	families := map[string][]*statement{}
	for _, s := range statements {
		families[string(s.family)] = append(families[string(s.family)], s)
	}
	for _, key := range slices.Sorted(maps.Keys(families)) {
		results = append(results, resultsOfFamily(families[key])...)
	}
	slices.SortStableFunc(results, func(a, b *versionedResult) int { return b.standing.at().Compare(a.standing.at()) })
	return results
}

func resultsOfFamily(family []*statement) (results []*versionedResult) {
	firstCopies := map[string]*statement{}
	for _, s := range family {
		if Format(s.source.Format) == FHIR {
			first := firstCopies[string(s.message.Fingerprint)]
			if first != nil {
				first.isDue = first.isDue || s.isDue
				continue
			}
			firstCopies[string(s.message.Fingerprint)] = s
		}
		result := s.resultAmong(results)
		if result == nil {
			results = append(results, &versionedResult{versions: []*statement{s}, standing: s, family: family})
			continue
		}
		result.versions = append(result.versions, s)
		follows := !s.onlyIfNew && !s.place.Precedes(result.standing.place)
		if !s.isSpent() && (follows || result.standing.isSpent()) {
			result.standing = s
		}
	}
	return results
}

// resultAmong tries the result of the same time, else the latest of the same sample, else the latest of all.
// It is nil if the statement is of a new result.
func (s *statement) resultAmong(results []*versionedResult) *versionedResult {
	if s.alwaysFollows && len(results) > 0 {
		return results[len(results)-1]
	}
	var kindred []*versionedResult
	for _, result := range slices.Backward(results) {
		if result.versions[0].name == s.name {
			kindred = append(kindred, result)
		}
	}
	var sameSample *versionedResult
	for _, result := range kindred {
		like := s.place.Compare(result.standing.place, false)
		like.SameTime = slices.ContainsFunc(result.versions, s.sharesTimeWith)
		like.SameValue = s.words() == result.standing.words()
		if like.SameTime && s.place.Replaces(result.standing.place, like) {
			return result
		}
		if like.SameSample && sameSample == nil {
			sameSample = result
		}
	}
	if len(kindred) == 0 {
		return nil
	}
	latest := cmp.Or(sameSample, kindred[0])
	if s.place.Replaces(latest.standing.place, s.place.Compare(latest.standing.place, len(kindred) == 1)) {
		return latest
	}
	return nil
}

func (s *statement) sharesTimeWith(other *statement) bool {
	at := s.rows[0].At
	return s.rows[0].Time == other.rows[0].Time || !at.IsZero() && at.Equal(other.rows[0].At)
}

// mentionKey names a row of code_mentions.
type mentionKey struct {
	family  string
	message uuid.UUID
}

func keyOfMention(mention models.CodeMention) mentionKey {
	return mentionKey{family: string(mention.Family), message: mention.MessageID}
}

// revise reads again the results that some mentions are versions of. They are all of one patient.
func (r *rereading) revise(ctx context.Context, due []models.CodeMention) error {
	statements, err := r.statementsAround(ctx, due)
	if err != nil {
		return err
	}
	var mrns []string
	for _, s := range statements {
		mrns = append(mrns, s.person[0].MRN)
	}
	if err := r.lockPatients(ctx, mrns...); err != nil {
		return err
	}
	for _, s := range statements {
		if err := r.place(ctx, s); err != nil {
			return err
		}
		if err := r.loadHeld(ctx, s); err != nil {
			return err
		}
	}
	for _, result := range resultsOf(statements) {
		if !slices.ContainsFunc(result.versions, func(s *statement) bool { return s.isDue }) {
			continue
		}
		if err := r.reviseResult(ctx, result); err != nil {
			return err
		}
	}
	return r.settleMentions(ctx, due)
}

func (r *rereading) reviseResult(ctx context.Context, result *versionedResult) error {
	v, err := r.plan(ctx, result)
	if err != nil {
		return err
	}
	if err := r.apply(ctx, v); err != nil {
		return err
	}
	if err := r.holdAgain(ctx, v); err != nil {
		return err
	}
	tally := v.tally()
	if !result.standing.isDue || r.phase == catchingUp {
		tally.Held = 0 // these were counted before, or came as they are
		tally.Overruled = 0
	}
	r.Progress.add(tally)
	return nil
}

// statementsAround gives the statements of some mentions, and of the others of their families that have been found so far.
func (r *rereading) statementsAround(ctx context.Context, due []models.CodeMention) ([]*statement, error) {
	const nearest = 50
	mentions := map[mentionKey]models.CodeMention{}
	for n, mention := range due {
		mentions[keyOfMention(mention)] = mention
		if slices.ContainsFunc(due[:n], func(other models.CodeMention) bool { return bytes.Equal(other.Family, mention.Family) }) {
			continue
		}
		family, err := intakedb.New(r.tx).CodeMentionsOfFamily(ctx, intakedb.CodeMentionsOfFamilyParams{
			ChangeID: r.ID, Family: mention.Family, At: mention.At, RowLimit: nearest,
		})
		if err != nil {
			return nil, fmt.Errorf("look for a result's other versions: %w", err)
		}
		for _, other := range family {
			mentions[keyOfMention(other)] = other
		}
	}
	var ids []uuid.UUID
	for key := range mentions {
		ids = append(ids, key.message)
	}
	slices.SortFunc(ids, compareIDs)
	var wanted []*statement
	// One at a time, since each may be large.
	for _, id := range slices.Compact(ids) {
		statements, err := r.statementsOfStored(ctx, id)
		if err != nil {
			return nil, err
		}
		for _, s := range statements {
			key := mentionKey{family: string(s.family), message: id}
			if mention, isWanted := mentions[key]; isWanted {
				s.shared = mention.Shared
				s.isDue = slices.ContainsFunc(due, func(other models.CodeMention) bool { return keyOfMention(other) == key })
				wanted = append(wanted, s)
			}
		}
	}
	return wanted, nil
}

// statementsOfStored gives none for a message that has just been pruned.
func (r *rereading) statementsOfStored(ctx context.Context, id uuid.UUID) ([]*statement, error) {
	messages, err := intakedb.New(r.tx).MessagesByID(ctx, []uuid.UUID{id})
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	message, err := unpack(messages[0])
	if err != nil {
		return nil, err
	}
	statements, _, err := r.statementsOf(ctx, message)
	return statements, err
}

func (r *rereading) settleMentions(ctx context.Context, mentions []models.CodeMention) error {
	for _, mention := range mentions {
		err := intakedb.New(r.tx.Later).SettleCodeMention(ctx, intakedb.SettleCodeMentionParams{
			ChangeID: r.ID, Family: mention.Family, MessageID: mention.MessageID,
		})
		if err != nil {
			return fmt.Errorf("note that message %s was read again: %w", mention.MessageID, err)
		}
	}
	return nil
}
