package fhirapi

import "github.com/vigil-health/vigil/internal/format/fhir"

type capabilityStatement struct {
	fhir.Base
	Status         string       `json:"status"`
	Date           string       `json:"date"`
	Kind           string       `json:"kind"`
	Software       software     `json:"software"`
	Implementation installation `json:"implementation"`
	FHIRVersion    string       `json:"fhirVersion"`
	Format         []string     `json:"format"`
	Rest           []rest       `json:"rest"`
}

type software struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
}

type installation struct {
	Description string `json:"description"`
	URL         string `json:"url"`
}

type rest struct {
	Mode        string        `json:"mode"`
	Resource    []capability  `json:"resource"`
	Interaction []interaction `json:"interaction"`
}

type capability struct {
	Type              fhir.Type     `json:"type"`
	Documentation     string        `json:"documentation,omitempty"`
	Interaction       []interaction `json:"interaction"`
	UpdateCreate      bool          `json:"updateCreate"`
	ConditionalCreate bool          `json:"conditionalCreate"`
	ConditionalUpdate bool          `json:"conditionalUpdate"`
	SearchParam       []parameter   `json:"searchParam,omitempty"`
}

type interaction struct {
	Code string `json:"code"`
}

// capabilitiesChanged is when the table of kinds last changed.
const capabilitiesChanged = "2027-01-02"

var remarks = map[fhir.Type]string{
	fhir.TypeObservation: "A search needs patient, encounter or identifier, or else _lastUpdated, which finds only scores. status needs _lastUpdated.",
	fhir.TypeFlag:        "A search needs patient, encounter or _lastUpdated.",
}

func (s Server) capabilities(base string) capabilityStatement {
	server := rest{Mode: "server", Interaction: []interaction{{"transaction"}, {"batch"}}}
	for _, k := range kinds() {
		writable := k.save != nil
		offered := capability{
			Type: k.name, Interaction: []interaction{{"read"}, {"search-type"}}, ConditionalCreate: writable,
			ConditionalUpdate: writable, SearchParam: k.parameters, Documentation: remarks[k.name],
		}
		if writable {
			offered.Interaction = append(offered.Interaction, interaction{"create"}, interaction{"update"})
		}
		server.Resource = append(server.Resource, offered)
	}
	server.Resource = append(server.Resource, subscriptionCapability())
	server.Resource = append(server.Resource, treatmentCapabilities()...)
	return capabilityStatement{
		Base: fhir.Base{ResourceType: "CapabilityStatement"}, Status: "active", Date: capabilitiesChanged, Kind: "instance",
		Software:       software{"Vigil", s.Version},
		Implementation: installation{"Vigil. Every other address needs a bearer token.", base}, FHIRVersion: "4.0.1",
		Format: []string{"json", fhir.MediaType}, Rest: []rest{server},
	}
}
