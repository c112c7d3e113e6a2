package files

import "github.com/vigil-health/vigil/internal/clinical"

// listID numbers a list within which equal volumes at one time are several readings. Each file is one, counting from 1.
type listID int

// namedResults is the list of every HL7 result, and every Observation with an id or an identifier, in whichever file.
// The ledgers have taken out their repeats.
const namedResults listID = 0

// volumes finds those of one time that another list has given.
type volumes struct {
	lists map[listID]clinical.Listing
	seen  map[clinical.Identity]bool
}

func (v *volumes) isRepeat(list listID, volume *clinical.Reading) bool {
	if v.seen == nil {
		v.lists = map[listID]clinical.Listing{}
		v.seen = map[clinical.Identity]bool{}
	}
	if v.lists[list] == nil {
		v.lists[list] = clinical.Listing{}
	}
	identity := v.lists[list].Next(volume)
	isRepeat := v.seen[identity]
	v.seen[identity] = true
	return isRepeat
}
