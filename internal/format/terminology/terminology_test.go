package terminology

import (
	"testing"

	"github.com/vigil-health/vigil/internal/clinical"
)

func TestWhatVigilWritesItReadsBack(t *testing.T) {
	for _, definition := range clinical.InUse().Measures() {
		for _, code := range CodesFor(definition.Measure) {
			if meaning, _ := Lookup(code); meaning.Measure != definition.Measure {
				t.Errorf("%s is written as %s, which reads as %q", definition.Measure, code, meaning.Measure)
			}
		}
	}
}

func TestACodeCountsOnlyInItsOwnSystem(t *testing.T) {
	for code, want := range map[Code]clinical.Measure{
		NewCode("ln", " 8867-4"):  clinical.HeartRate,
		NewCode("MDC", "150033"):  clinical.SystolicBP,
		NewCode("MDC", "8867-4"):  "",
		NewCode("MDC", "150045"):  "",
		NewCode("LN", "11125-2"):  "",
		NewCode("LN", "11556-8"):  "",
		NewCode("LOCAL", "718-7"): "",
	} {
		if meaning, known := Lookup(code); meaning.Measure != want || known != (want != "") {
			t.Errorf("%s reads as %q (known: %t), want %q", code, meaning.Measure, known, want)
		}
	}
}

func TestEveryCheckDigitOfALOINCCodeHolds(t *testing.T) {
	for code := range builtInMeanings {
		if code.System != LOINC {
			continue
		}
		digits, sum := code.Code[:len(code.Code)-2], 0
		for i := range len(digits) {
			digit := int(digits[len(digits)-1-i]-'0') * (2 - i%2)
			sum += digit/10 + digit%10
		}
		if (sum+int(code.Code[len(code.Code)-1]-'0'))%10 != 0 {
			t.Errorf("%s is mistyped", code)
		}
	}
}

func TestEveryChoiceHasACodeThatReadsBack(t *testing.T) {
	for _, definition := range clinical.InUse().Measures() {
		for _, choice := range definition.Choices {
			code, _ := AnswerFor(definition.Measure, string(choice))
			if value, _ := Answer(definition.Measure, code); value != string(choice) {
				t.Errorf("%s %s is written as %s, which reads as %q", definition.Measure, choice, code, value)
			}
		}
	}
}
