"""The routes of peers."""

from fastapi import APIRouter

from oddflow.runtime.service import Service


def peer_routes(service: Service) -> APIRouter:
    return APIRouter()
