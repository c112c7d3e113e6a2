package versions

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func hour(h int) time.Time { return time.Date(2026, time.March, 4, h, 0, 0, 0, time.UTC) }

func TestReplaces(t *testing.T) {
	sameTime := Likeness{SameTime: true}
	sameSample := Likeness{SameSample: true}
	onlyEarlier := Likeness{OnlyEarlier: true}
	for name, c := range map[string]struct {
		tie            Tie
		earlier, later Stage
		like           Likeness
		replaces       bool
	}{
		"anonymous: two values of one time":    {Anonymous, Final, Final, sameTime, false},
		"anonymous: the same value again":      {Anonymous, Final, Final, Likeness{SameTime: true, SameValue: true}, true},
		"anonymous: made final":                {Anonymous, Preliminary, Final, sameTime, true},
		"anonymous: amended twice":             {Anonymous, Corrected, Corrected, sameTime, true},
		"anonymous: amended at another time":   {Anonymous, Final, Corrected, onlyEarlier, false},
		"monitor: the same time":               {ByTime, Final, Final, sameTime, true},
		"monitor: amended at another time":     {ByTime, Final, Corrected, Likeness{SameSample: true, OnlyEarlier: true}, false},
		"bedside: the same time":               {ByBedsideOrder, Final, Final, sameTime, true},
		"bedside: amended within the set":      {ByBedsideOrder, Final, Corrected, sameSample, true},
		"bedside: final after a preliminary":   {ByBedsideOrder, Preliminary, Final, sameSample, false},
		"bedside: amended in another set":      {ByBedsideOrder, Final, Corrected, onlyEarlier, false},
		"laboratory: the same time":            {ByLabOrder, Final, Final, sameTime, true},
		"laboratory: made final":               {ByLabOrder, Preliminary, Final, sameSample, true},
		"laboratory: amended twice":            {ByLabOrder, Corrected, Corrected, sameSample, true},
		"laboratory: withdrawn":                {ByLabOrder, Final, Withdrawn, sameSample, true},
		"laboratory: serial results":           {ByLabOrder, Final, Final, sameSample, false},
		"laboratory: collection time amended":  {ByLabOrder, Final, Corrected, onlyEarlier, true},
		"laboratory: amends one of several":    {ByLabOrder, Final, Corrected, Likeness{}, false},
		"laboratory: another sample is final":  {ByLabOrder, Preliminary, Final, onlyEarlier, false},
		"identifier: amended at another time":  {ByIdentifier, Final, Corrected, Likeness{}, true},
		"identifier: final again":              {ByIdentifier, Final, Final, sameTime, true},
		"identifier: used for another result":  {ByIdentifier, Final, Final, Likeness{}, false},
		"identifier: preliminary, moved later": {ByIdentifier, Preliminary, Preliminary, Likeness{}, true},
	} {
		later := Version{Tie: c.tie, Stage: c.later}
		assert.Equal(t, c.replaces, later.Replaces(Version{Stage: c.earlier}, c.like), name)
	}
}

func TestPrecedes(t *testing.T) {
	for name, c := range map[string]struct {
		v, other Version
		precedes bool
	}{
		"a resent original":          {Version{Stage: Final}, Version{Stage: Corrected}, true},
		"an amendment":               {Version{Stage: Corrected}, Version{Stage: Final}, false},
		"a copy":                     {Version{Stage: Final}, Version{Stage: Final}, false},
		"an older amendment":         {Version{Stage: Corrected, Issued: hour(1)}, Version{Stage: Corrected, Issued: hour(2)}, true},
		"issued after a withdrawal":  {Version{Stage: Final, Issued: hour(2)}, Version{Stage: Withdrawn, Issued: hour(1)}, false},
		"issued together":            {Version{Stage: Final, Issued: hour(1)}, Version{Stage: Corrected, Issued: hour(1)}, true},
		"only one says when it came": {Version{Stage: Final, Issued: hour(2)}, Version{Stage: Corrected}, true},
	} {
		assert.Equal(t, c.precedes, c.v.Precedes(c.other), name)
	}
}

func TestSeries(t *testing.T) {
	lab := func(stage Stage, collected, at int) Version {
		return Version{Tie: ByLabOrder, Stage: stage, Collected: hour(collected), At: hour(at)}
	}
	for name, c := range map[string]struct {
		sent    []Version
		inForce []int
	}{
		"stamped afresh each time":      {[]Version{lab(Preliminary, 1, 2), lab(Final, 1, 3), lab(Corrected, 1, 4)}, []int{2}},
		"the original comes last":       {[]Version{lab(Corrected, 1, 3), lab(Final, 1, 2)}, []int{0}},
		"the last of a series amended":  {[]Version{lab(Final, 1, 2), lab(Final, 1, 3), lab(Corrected, 1, 4)}, []int{0, 2}},
		"the first of a series amended": {[]Version{lab(Final, 1, 2), lab(Final, 1, 3), lab(Corrected, 1, 2)}, []int{1, 2}},
		"the first sample amended":      {[]Version{lab(Final, 1, 2), lab(Final, 3, 4), lab(Corrected, 1, 5)}, []int{1, 2}},
		"collection amended, resent":    {[]Version{lab(Final, 1, 1), lab(Corrected, 2, 2), lab(Final, 1, 1)}, []int{1}},
		"amends neither sample":         {[]Version{lab(Final, 1, 1), lab(Final, 2, 2), lab(Corrected, 3, 3)}, []int{0, 1, 2}},
	} {
		var series Series
		var inForce []int
		for i, v := range c.sent {
			inForce = append(inForce, i)
			if superseded, found := series.Add(i, v); found {
				inForce = slices.DeleteFunc(inForce, func(number int) bool { return number == superseded })
			}
		}
		assert.Equal(t, c.inForce, inForce, name)
	}
}
