//! Writing recipes.
