package app

// BundleSettings are the flags of this capability.
type BundleSettings struct{}

func (a *App) wireBundles() {}
