"""The module FacePrediction."""
