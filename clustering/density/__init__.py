"""Algorithms that find dense regions and call the rest noise."""

RECORDS = {
    "density.grid": "clustering.density.cells.Grid",
    "density.layer": "clustering.density.cells.Layer",
    "density.cells": "clustering.density.cells.GridModel",
    "density.cores": "clustering.density.models.CoreModel",
    "density.reach": "clustering.density.models.ReachModel",
    "density.assigned": "clustering.density.models.NoiseAssigned",
    "density.references": "clustering.neighbours.references.References",
}
