package browsertest

import (
	"context"
	"os"
	"path/filepath"
	"regexp"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

var pdfPage = regexp.MustCompile(`/Type /Page\b`)

// Print prints the page on A4, and gives the number of sheets. If VIGIL_SCREENSHOTS names a folder, it saves the PDF there.
func (b *Browser) Print(name string) (sheets int) {
	b.t.Helper()
	var pdf []byte
	b.run(chromedp.ActionFunc(func(ctx context.Context) (err error) {
		pdf, _, err = page.PrintToPDF().WithPaperWidth(8.27).WithPaperHeight(11.69).Do(ctx)
		return err
	}))
	if folder := os.Getenv("VIGIL_SCREENSHOTS"); folder != "" {
		require.NoError(b.t, os.WriteFile(filepath.Join(folder, name+".pdf"), pdf, 0o600))
	}
	return len(pdfPage.FindAll(pdf, -1))
}
