package inbox_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vigil-health/vigil/internal/testkit/testenv"
)

// census makes up a hospital's ADT, and knows where each synthetic patient is.
type census struct {
	random *rand.Rand
	now    time.Time
	// beds has nil for an empty one.
	beds     []*inpatient
	home     []*inpatient
	patients []*inpatient
	messages []censusMessage
}

type inpatient struct {
	mrn, visit string
	bed, ended int
	// admission and lastPlaced are places among the messages.
	admission, lastPlaced int
}

type censusMessage struct{ event, body string }

func placeOf(bed int) string { return fmt.Sprintf("W%d^^%d", bed/30, bed%30) }

func (c *census) say(trigger string, patients ...*inpatient) {
	c.now = c.now.Add(time.Second)
	var message censusMessage
	for i, p := range patients {
		event, body := adt(p.mrn, strings.Join([]string{trigger, stamp(c.now), p.visit, placeOf(p.bed)}, " "))
		if i > 0 {
			_, afterEVN, _ := strings.Cut(body, "\r")
			body = "\r" + afterEVN
		}
		message = censusMessage{event, message.body + body}
		if trigger != "A08" {
			p.lastPlaced = len(c.messages)
		}
	}
	c.messages = append(c.messages, message)
}

func (c *census) admit(bed int) {
	p := &inpatient{mrn: fmt.Sprint("S", len(c.patients)), visit: "-"}
	if len(c.home) > 0 && c.random.IntN(4) == 0 {
		p = c.home[0]
		c.home = c.home[1:]
	} else {
		c.patients = append(c.patients, p)
	}
	// A third of the patients never get a visit number.
	if slices.Index(c.patients, p)%3 > 0 {
		p.visit = fmt.Sprint("V", len(c.messages))
	}
	p.bed = bed
	p.admission = len(c.messages)
	c.say("A01", p)
	if c.random.IntN(30) == 0 {
		c.say("A11", p)
		c.home = append(c.home, p)
		return
	}
	c.beds[bed] = p
}

func (c *census) step(bed int) {
	p := c.beds[bed]
	if p == nil {
		c.admit(bed)
		return
	}
	other := c.random.IntN(len(c.beds))
	switch chance := c.random.IntN(20); {
	case chance < 6:
		c.say("A03", p)
		p.ended++
		c.beds[bed] = nil
		c.home = append(c.home, p)
	case chance < 7:
		c.say("A03", p)
		c.say("A13", p)
	case other == bed, chance < 11:
		c.say("A08", p)
	case chance < 12:
		p.bed = other
		c.say("A02", p)
		p.bed = bed
		c.say("A12", p)
	default:
		swapped := c.beds[other]
		c.beds[other] = p
		c.beds[bed] = swapped
		p.bed = other
		if swapped == nil {
			c.say("A02", p)
			return
		}
		swapped.bed = bed
		c.say("A17", p, swapped)
	}
}

func TestAMonthOfADTShuffledAndSentTwice(t *testing.T) {
	h := open(t)
	const days = 30
	c := &census{random: rand.New(rand.NewPCG(3, 4)), beds: make([]*inpatient, testenv.Volume(12, 600))}
	start := time.Now().AddDate(0, 0, -days-1).Truncate(time.Second)
	steps := len(c.beds) * days * 3 / 4
	for step := range steps {
		c.now = start.Add(days * 24 * time.Hour / time.Duration(steps) * time.Duration(step))
		c.step(c.random.IntN(len(c.beds)))
	}

	// A page needs a stay, so those who are paged about have had their admission and their latest bed told.
	var paged []string
	for bed, p := range c.beds {
		if p != nil && bed%4 == 0 {
			h.deliver(c.messages[p.admission].event, c.messages[p.admission].body)
			h.deliver(c.messages[p.lastPlaced].event, c.messages[p.lastPlaced].body)
			paged = append(paged, h.collapse(p.mrn))
		}
	}
	sent := slices.Concat(c.messages, c.messages)
	c.random.Shuffle(len(sent), func(a, b int) { sent[a], sent[b] = sent[b], sent[a] })
	began := time.Now()
	var senders sync.WaitGroup
	for share := range slices.Chunk(sent, len(sent)/4+1) {
		senders.Go(func() {
			for _, message := range share {
				h.deliver(message.event, message.body)
			}
		})
	}
	senders.Wait()
	t.Logf("%d beds, %d patients, %d paged about; %d messages in %s", len(c.beds), len(c.patients), len(paged), len(sent), time.Since(began))

	var in, ended []string
	for _, p := range c.beds {
		if p != nil {
			in = append(in, strings.Join([]string{p.mrn, p.visit, placeOf(p.bed)}, " "))
		}
	}
	for _, p := range c.patients {
		ended = append(ended, slices.Repeat([]string{p.mrn}, p.ended)...)
	}
	const from = " FROM encounters e JOIN patients p ON p.id = e.patient_id WHERE e.ward <> 'spare' AND e.status = "
	assert.ElementsMatch(t, in, h.texts("SELECT concat_ws(' ', p.mrn, coalesce(nullif(e.visit, ''), '-'), e.ward || '^^' || e.bed)"+from+"'active'"))
	assert.ElementsMatch(t, ended, h.texts("SELECT p.mrn"+from+"'discharged'"))
	assert.NotEmpty(t, paged)
	assert.ElementsMatch(t, paged, h.openEpisodes())
}
