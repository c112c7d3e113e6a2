package app

// RecoverySettings are the flags of this capability.
type RecoverySettings struct{}

func (a *App) wireRecovery() {}
