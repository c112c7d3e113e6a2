package files_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestATableSaysWhoIsPregnantOrHasGivenBirth(t *testing.T) {
	collection := read(t, "time: {zone: Europe/Paris}", `mrn,time,pulse,Pregnant?,Gave birth at
A,2025-03-14 08:00,,Yes,
A,2025-03-14 09:00,90,,
B,2025-03-14 08:00,90,FALSE,13/03/2025 22:30
C,2025-03-14 08:00,90,n/a,-
D,2025-03-14 08:00,90,perhaps,
E,2025-03-14 08:00,90,1.0,last week
`)
	require.Len(t, collection.Patients, 3)
	pregnant := collection.Patients[0]
	delivered := collection.Patients[1]
	neither := collection.Patients[2]
	assert.True(t, pregnant.Pregnant)
	assert.False(t, delivered.Pregnant)
	assert.Equal(t, time.Date(2025, 3, 13, 21, 30, 0, 0, time.UTC), delivered.GaveBirthAt.UTC())
	assert.False(t, neither.Pregnant)
	assert.Zero(t, neither.GaveBirthAt)
	assert.Contains(t, said(collection.Rejections), `pregnant is yes or no, not "perhaps"`)
	assert.Contains(t, said(collection.Rejections), "gave_birth_at")
}

func TestAChildsObservationsAsAWardWritesThem(t *testing.T) {
	collection := read(t, "", `mrn,time,CRT (s),Work of breathing,O2 device
A,2025-03-14T08:00:00Z,2,None,RA
A,2025-03-14T09:00:00Z,3 s,Mod,Nasal prongs
A,2025-03-14T10:00:00Z,,severe,HFNC
`)
	assert.Empty(t, collection.Rejections)
	assert.ElementsMatch(t, []string{
		"A 2025-03-14T08:00 capillary_refill 2", "A 2025-03-14T08:00 respiratory_distress none", "A 2025-03-14T08:00 oxygen_device air",
		"A 2025-03-14T09:00 capillary_refill 3", "A 2025-03-14T09:00 respiratory_distress moderate", "A 2025-03-14T09:00 oxygen_device nasal_cannula",
		"A 2025-03-14T10:00 respiratory_distress severe", "A 2025-03-14T10:00 oxygen_device high_flow",
	}, readings(collection))
	long := read(t, "", "mrn,time,measure,value\nA,2025-03-14T08:00:00Z,respiratory_distress,none\n")
	assert.Equal(t, []string{"A 2025-03-14T08:00 respiratory_distress none"}, readings(long))
}
