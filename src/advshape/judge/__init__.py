"""Verdicts and distortion. An attack proposes; the judge decides."""
