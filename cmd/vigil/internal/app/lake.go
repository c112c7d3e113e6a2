package app

// LakeSettings are the flags of this capability.
type LakeSettings struct{}

func (a *App) wireLake() {}
