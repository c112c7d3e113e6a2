package app

// SearchSettings are the flags of this capability.
type SearchSettings struct{}

func (a *App) wireSearch() {}
