package board

import (
	"html/template"
	"io/fs"
	"path"
	"sync"
	"time"
)

// onWard is a page that gives its times by a ward's clocks. Other pages go by the hospital's.
type onWard interface{ wardShown() string }

func (p *patient) wardShown() string { return p.Ward }

func (p boardPage) wardShown() string { return p.Ward }

// ownZone labels a ward's times where those of several are shown. It is empty for a ward on the hospital's clocks.
func (b *Board) ownZone(ward string) string {
	hospital := b.Policy.Current()
	zone := hospital.For(ward).TimeZone
	if zone.String() == hospital.TimeZone.String() {
		return ""
	}
	return time.Now().In(zone.Location).Format("MST")
}

// zonedTemplates has the pages once for each time zone, since a template's functions are fixed as it is parsed.
type zonedTemplates struct {
	formats func(*time.Location) template.FuncMap
	mu      sync.Mutex
	byZone  map[string]map[string]*template.Template
}

// in gives each page its own set, since each defines "main".
func (t *zonedTemplates) in(zone *time.Location) map[string]*template.Template {
	t.mu.Lock()
	defer t.mu.Unlock()
	if pages := t.byZone[zone.String()]; pages != nil {
		return pages
	}
	shared := template.Must(template.New("").Funcs(t.formats(zone)).ParseFS(files, "templates/shared/*.html"))
	names, _ := fs.Glob(files, "templates/*.html") // the pattern is well formed
	pages := map[string]*template.Template{}
	for _, name := range names {
		pages[path.Base(name)] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	t.byZone[zone.String()] = pages
	return pages
}

// parseTemplates finds a mistake in one at the start, rather than at its first request.
func (b *Board) parseTemplates() {
	b.templates = &zonedTemplates{formats: b.formats, byZone: map[string]map[string]*template.Template{}}
	b.templates.in(b.Policy.Current().TimeZone.Location)
}

// layOut renders a whole page, in its zone.
func layOut[Content any](b *Board, page string, shown view[Content]) (string, error) {
	var ward string
	if about, isOnWard := any(shown.Page).(onWard); isOnWard {
		ward = about.wardShown()
	}
	zone := b.Policy.For(ward).TimeZone.Location
	shown.Zone = zone.String()
	return execute(b.templates.in(zone)[page], "layout", shown)
}

func (p *painter) templateOn(ward string, shows kind) *template.Template {
	return p.templates.in(p.reader.policy.For(ward).TimeZone.Location)[shows.page()]
}
