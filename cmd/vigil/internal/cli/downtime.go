package cli

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"

	"github.com/vigil-health/vigil/internal/web"
	"github.com/vigil-health/vigil/internal/web/board"
	"github.com/vigil-health/vigil/internal/web/client"
)

type downtimeSheetsCommand struct {
	remote
	Folder  string        `arg:"" type:"existingdir" help:"Where the sheets go, each as downtime-WARD.html."`
	Ward    []string      `sep:"none" env:"-" help:"Only this ward. Repeat it for more (default: all that the token may see)."`
	Timeout time.Duration `default:"30s" env:"-" help:"How long to wait for each sheet."`
}

// Run prints nothing if all is well, as cron expects. One ward's failure does not stop the others.
func (c downtimeSheetsCommand) Run(ctx context.Context) error {
	vigil, err := c.client()
	if err != nil {
		return err
	}
	wards, err := c.wards(ctx, vigil)
	if err != nil {
		return fmt.Errorf("no sheet was replaced: %w", err)
	}
	var failures []error
	for _, ward := range wards {
		if err := c.save(ctx, vigil, ward); err != nil {
			failures = append(failures, fmt.Errorf("the sheet of %q was not replaced: %w", ward, err))
		}
	}
	return errors.Join(failures...)
}

func (c downtimeSheetsCommand) wards(ctx context.Context, vigil client.Client) (names []string, err error) {
	if len(c.Ward) > 0 {
		return c.Ward, nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	listed, err := client.Get[web.List[board.DowntimeWard]](ctx, vigil, "/downtime-sheets")
	if err != nil {
		return nil, fmt.Errorf("list the wards: %w", err)
	}
	if len(listed.Items) == 0 {
		return nil, errors.New("the token may see no ward that Vigil knows")
	}
	for _, item := range listed.Items {
		names = append(names, item.Ward)
	}
	return names, nil
}

func (c downtimeSheetsCommand) save(ctx context.Context, vigil client.Client, ward string) error {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	sheet, err := vigil.Download(ctx, "/downtime-sheet?"+url.Values{"ward": {ward}}.Encode())
	if err != nil {
		return err
	}
	// A proxy may answer 200 with a page of its own, or cut an answer short.
	if !bytes.Contains(sheet, []byte(`<meta name="vigil-downtime-sheet"`)) || !bytes.HasSuffix(sheet, []byte("</html>")) {
		return errors.New("the answer is not a whole downtime sheet")
	}
	return replaceFile(filepath.Join(c.Folder, sheetName(ward)), sheet)
}

// longestSheetName leaves room for a hash within the 255 bytes that file systems allow.
const longestSheetName = 180

// sheetName escapes whatever a file system might refuse or take for a folder, so that no two wards share a name.
func sheetName(ward string) string {
	var name strings.Builder
	for _, character := range ward {
		if name.Len() > longestSheetName {
			fmt.Fprintf(&name, "~%.8x", sha256.Sum256([]byte(ward)))
			break
		}
		if unicode.IsLetter(character) || unicode.IsDigit(character) || strings.ContainsRune(" -_()", character) {
			name.WriteRune(character)
			continue
		}
		for _, octet := range []byte(string(character)) {
			fmt.Fprintf(&name, "%%%02X", octet)
		}
	}
	return "downtime-" + name.String() + ".html"
}

// replaceFile leaves the old file or the new one, whole, even if the disk fills or the power fails. The owner's group may read it.
func replaceFile(path string, content []byte) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".downtime-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	_ = draft.Chmod(0o640) // a shared drive may have no modes
	if _, err := draft.Write(content); err != nil {
		return err
	}
	if err := draft.Sync(); err != nil {
		return err
	}
	if err := draft.Close(); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
