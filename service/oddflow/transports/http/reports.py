"""The routes of reports."""

from fastapi import APIRouter

from oddflow.runtime.service import Service


def report_routes(service: Service) -> APIRouter:
    return APIRouter()
