package files_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var aResult = message("ORU^R01", anOrder, "OBX|1|NM|8867-4^^LN||71|/min|||||F")

func TestABatchIsCheckedAgainstItsTrailers(t *testing.T) {
	envelope := strings.NewReplacer("F ", "FHS|^~\\&\r", "B ", "BHS|^~\\&\r", "m ", aResult, ";", "\r")
	for _, c := range []struct{ file, fault, note string }{
		{"F B m m BTS|2;B m BTS|1|ok;FTS|2;", "", ""},
		{"F B m m m BTS;FTS|3;", "", ""},
		{"B m BTS|1;B m BTS|3;", "BTS-1 counts 3 messages, and the batch has 1", ""},
		{"m BTS|2;", "BTS-1 counts 2", ""},
		{"F B m BTS|1;FTS|2;", "FTS-1 counts 2 batches, and the file has 1", ""},
		{"B m m BTS|1;", "", "BTS-1 counts 1"},
		{"B m B m BTS|1;", "", "no BTS trailer"},
		{"F B m BTS|1;", "", "no FTS trailer"},
	} {
		collection := read(t, "", envelope.Replace(c.file))
		assert.Len(t, readings(collection), 1, c.file)
		assert.Contains(t, said(collection.Rejections), c.fault, c.file)
		assert.Contains(t, said(collection.Notes), c.note, c.file)
		assert.Equal(t, c.fault == "", len(collection.Rejections) == 0, c.file)
		assert.Equal(t, c.note == "", !strings.Contains(said(collection.Notes), "TS"), c.file)
	}
}

func TestAFileOfHL7MayMixItsLineEnds(t *testing.T) {
	segments := strings.Split(message("ORU^R01", anOrder, "OBX|1|NM|8867-4^^LN||71|/min|a\nCBC||||F", "ZX1|1", "OBX|2|NM|9279-1^^LN||18|/min|||||F"), "\r")
	ends := []string{"\n", "\r\n", "\r", "\n\n"}
	for first := range ends {
		var file strings.Builder
		for i, segment := range segments {
			file.WriteString(segment + ends[(first+i)%len(ends)])
		}
		values, remarks := charted(t, "", file.String())
		assert.Equal(t, []string{"heart_rate 71", "respiratory_rate 18"}, values, remarks)
	}
}
