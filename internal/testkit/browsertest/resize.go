package browsertest

import "github.com/chromedp/chromedp"

// Resize sets the window's width, in pixels.
func (b *Browser) Resize(width int64) {
	b.t.Helper()
	b.run(chromedp.EmulateViewport(width, 900))
}
