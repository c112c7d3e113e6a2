package policy

import (
	"embed"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/goccy/go-yaml"

	"github.com/vigil-health/vigil/internal/clinical/care"
)

// Each file is one built-in bundle, under the file's name.
//
//go:embed bundles/*.yaml
var bundleFiles embed.FS

// overBuiltInBundles decodes each bundle as a document of its own, because each duration costs a pass over the whole text.
func overBuiltInBundles(own tree) (care.Definitions, error) {
	written, err := builtInBundles()
	if err != nil {
		return nil, err
	}
	for name, keys := range own {
		base := tree{}
		if err := yaml.Unmarshal(written[name], &base); err != nil {
			return nil, err
		}
		if base == nil {
			base = tree{}
		}
		over, _ := keys.(tree)
		written[name], err = yaml.Marshal(merge(base, over))
		if err != nil {
			return nil, err
		}
	}
	all := care.Definitions{}
	for name, text := range written {
		var definition care.Definition
		if err := yaml.UnmarshalWithOptions(text, &definition, yaml.Strict()); err != nil {
			return nil, fmt.Errorf("bundles.%s: %w", name, describe(err))
		}
		all[care.Protocol(name)] = &definition
	}
	return all, nil
}

func builtInBundles() (map[string][]byte, error) {
	files, err := bundleFiles.ReadDir("bundles")
	if err != nil {
		return nil, err
	}
	texts := map[string][]byte{}
	for _, file := range files {
		text, err := bundleFiles.ReadFile(path.Join("bundles", file.Name()))
		if err != nil {
			return nil, err
		}
		texts[strings.TrimSuffix(file.Name(), ".yaml")] = text
	}
	return texts, nil
}

func (p *Policy) prepareSepsisBundles() error {
	sepsis := &p.SepsisBundles
	if err := p.Bundles.ChooseForScreens(sepsis.Protocol); err != nil {
		return err
	}
	return firstMistake(between("remind_before", sepsis.RemindBefore, 0, time.Hour), between("quiet", sepsis.Quiet, time.Second, 7*day))
}

func merge(base, over tree) tree {
	for key, value := range over {
		baseBranch, baseIsBranch := base[key].(tree)
		if overBranch, isBranch := value.(tree); isBranch && baseIsBranch {
			value = merge(baseBranch, overBranch)
		}
		if value != nil {
			base[key] = value
		}
	}
	return base
}
