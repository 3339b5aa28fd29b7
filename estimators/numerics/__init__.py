"""Special functions, quadrature and searches that know no model."""
